# A play every 31 seconds, in batches whose context holds the address.
records: {accepted: 36, ignored: 6, rejected: 0}
findings:
  - {rule: automation, severity: medium, user: fan7, ip: 203.0.113.7}
