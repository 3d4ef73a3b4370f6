global:
  scrape_interval: 10s
  evaluation_interval: 10s

rule_files:
  - rules.yml

scrape_configs:
  - job_name: scribblecut-gateway
    static_configs:
      - targets: ["gateway:8080"]
  - job_name: scribblecut-worker
    http_sd_configs:
      - url: http://gateway:8080/targets
        refresh_interval: 10s
