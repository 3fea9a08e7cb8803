records: {accepted: 13, ignored: 1, rejected: 0}
findings:
  - {rule: sensor_silent, severity: low, patient: icu-4}
