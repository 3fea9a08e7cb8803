# A guess at a backup's name each second.
records: {accepted: 50, ignored: 0, rejected: 0}
findings:
  - {rule: automation, severity: low, ip: 203.0.113.4}
