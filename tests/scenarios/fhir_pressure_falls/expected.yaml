records: {accepted: 7, ignored: 2, rejected: 0}
findings:
  - {rule: patient_deterioration, severity: high, patient: Patient/a17}
