records: {accepted: 6, ignored: 0, rejected: 1}
findings:
  - {rule: patient_deterioration, severity: high, patient: b2}
