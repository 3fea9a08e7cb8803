# The client forges the left of X-Forwarded-For. Neither those addresses nor the proxy are blamed.
settings: {input: {clicks: {trusted_proxies: [10.0.0.0/24]}}}
records: {accepted: 33, ignored: 1, rejected: 0}
findings:
  - {rule: automation, severity: medium, ip: 203.0.113.9}
