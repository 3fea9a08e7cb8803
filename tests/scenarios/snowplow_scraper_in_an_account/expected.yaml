# The catalogue, item by item, every two seconds.
records: {accepted: 120, ignored: 1, rejected: 0}
findings:
  - {rule: automation, severity: medium, user: kim, ip: 203.0.113.5}
