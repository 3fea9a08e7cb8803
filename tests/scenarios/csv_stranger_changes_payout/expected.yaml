# Ten mornings of habit. Then a visit that is odd, which does not page, and a change of payout in it, which does.
records: {accepted: 61, ignored: 1, rejected: 0}
findings:
  - {rule: account_takeover, severity: medium, user: kim}
  - {rule: account_takeover, severity: high, user: kim}
