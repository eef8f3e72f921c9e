"""The diffusion study: do simple models beat a GCN, under replication?"""
