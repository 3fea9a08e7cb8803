records: {accepted: 3, ignored: 1, rejected: 0}
findings:
  - {rule: failed_logins, severity: low, user: kim, ip: 203.0.113.9}
