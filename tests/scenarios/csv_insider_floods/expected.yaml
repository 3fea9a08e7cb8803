settings:
  network: {flood: {flows: 20}}
records: {accepted: 20, ignored: 1, rejected: 0}
findings:
  - {rule: flood, severity: high, ip: 10.2.0.4, target_ip: 198.51.100.80}
