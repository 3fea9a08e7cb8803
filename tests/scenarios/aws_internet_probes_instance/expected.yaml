records: {accepted: 10, ignored: 2, rejected: 0}
findings:
  - {rule: probed_host, severity: low, target_ip: 172.31.0.8}
