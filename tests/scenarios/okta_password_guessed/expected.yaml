records: {accepted: 4, ignored: 3, rejected: 0}
findings:
  - {rule: failed_logins, severity: low, user: kim, ip: 203.0.113.9}
  - {rule: success_after_failures, severity: medium, user: kim, ip: 203.0.113.9}
