# Scrapes routers that `apus init` has made. Put ca.pem and monitor.password from its `logins` beside this file.
rule_files: [alerts.yml]

scrape_configs:
  - job_name: apus
    scrape_interval: 15s
    scheme: https
    tls_config: { ca_file: ca.pem }
    basic_auth: { username: monitor, password_file: monitor.password }
    static_configs:
      - targets: ["hq.example.org:8161", "shop1.example.org:8161", "shop2.example.org:8161"]
