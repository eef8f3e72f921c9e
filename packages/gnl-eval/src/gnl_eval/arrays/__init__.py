"""The flat functions on arrays, which `gnl_eval` exports: observation first, all broadcast."""
