# Screening rules for rare mental disorders (RMD) and pertinent technologies (PT).
# They are conventions of that data set, and are not medical advice.
# Its editions differ in their columns, so each rule is optional: a name that is absent gets a note.
exclude:
  - series: PT_Clozapine Protocol
    reason: The data set treats this series as noise.
    optional: true

forbid:
  - series: [RMD_Stendhal*, RMD_Koro*]
    with:
      - PT_Antipsychotic Medications
      - PT_Brain Stimulation Technologies
      - PT_Neuromodulation Techniques
      - PT_Stem Cell Therapy for Neurological Disorders
      - PT_Transcranial Magnetic Stimulation
    reason: The data set does not pair these transient syndromes with intensive protocols.
    optional: true

invalid:
  - series: RMD_Hyperthymesia*
    before: 2006-01
    reason: The condition was named in 2006.
    optional: true
