records: {accepted: 6, ignored: 1, rejected: 0}
findings:
  - {rule: patient_deterioration, severity: high, patient: "40217", device: oximeter-3}
