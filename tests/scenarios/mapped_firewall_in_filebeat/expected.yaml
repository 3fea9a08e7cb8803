settings:
  input:
    mappings:
      firewall:
        fields:
          time: at
          src_ip: source.ip
          dst_ip: destination.ip
          dst_port: destination.port
          protocol: transport
          dst_packets: replies
records: {accepted: 10, ignored: 0, rejected: 0}
findings:
  - {rule: failed_retries, severity: low, ip: 10.3.0.2, target_ip: 10.3.0.3}
