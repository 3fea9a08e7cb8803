# The last row was cut off while it was being written.
records: {accepted: 11, ignored: 3, rejected: 1}
findings:
  - {rule: failed_retries, severity: medium, ip: 192.168.4.20, target_ip: 203.0.113.66}
