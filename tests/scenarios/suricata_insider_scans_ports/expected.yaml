records: {accepted: 20, ignored: 1, rejected: 0}
findings:
  - {rule: port_scan, severity: medium, ip: 10.1.0.7, target_ip: 10.1.0.9}
