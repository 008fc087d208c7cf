# For `promtool test rules`. Each alert fires for the instance `ill`, and not for `well`.
rule_files: [alerts.yml]
evaluation_interval: 1m

tests:
  - interval: 1m
    input_series:
      - { series: 'up{job="apus", instance="ill"}', values: 0x30 }
      - { series: 'up{job="apus", instance="well"}', values: 1x29 0 }
      - { series: 'up{job="other", instance="well"}', values: 0x30 }
      - { series: 'apus_trouble{instance="ill", subject="disk"}', values: 1x30 }
      - { series: 'apus_disk_available_bytes{instance="ill"}', values: 9x30 }
      - { series: 'apus_disk_available_bytes{instance="well"}', values: 11x30 }
      - { series: 'apus_disk_size_bytes{instance="ill"}', values: 100x30 }
      - { series: 'apus_disk_size_bytes{instance="well"}', values: 100x30 }
      - { series: 'apus_certificate_expiry_timestamp_seconds{instance="ill"}', values: 2500000x30 }
      - { series: 'apus_certificate_expiry_timestamp_seconds{instance="well"}', values: 2700000x30 }

      - { series: 'apus_connector_up{instance="ill"}', values: 0x30 }
      - { series: 'apus_connector_up{instance="well"}', values: 1x25 0x4 }
      - { series: 'apus_router_reachable{instance="ill", router="shop1"}', values: 0x30 }
      - { series: 'apus_router_reachable{instance="ill", router="shop2"}', values: 0x30 }
      - { series: 'apus_router_reachable{instance="well", router="shop2"}', values: 1x30 }
      - { series: 'apus_link_clock_skew_seconds{instance="ill"}', values: -6x30 }
      - { series: 'apus_link_clock_skew_seconds{instance="well"}', values: 1x30 }
      # One lane has never moved, one has stopped, and one works off an old backlog.
      - { series: 'apus_lane_oldest_message_age_seconds{instance="ill", queue="never"}', values: 0+60x30 }
      - { series: 'apus_lane_oldest_message_age_seconds{instance="ill", queue="stopped"}', values: 0+60x30 }
      - { series: 'apus_lane_last_acknowledged_timestamp_seconds{instance="ill", queue="stopped"}', values: 0x30 }
      - { series: 'apus_lane_oldest_message_age_seconds{instance="well"}', values: 5000x30 }
      - { series: 'apus_lane_last_acknowledged_timestamp_seconds{instance="well"}', values: 0+60x30 }

      - { series: 'apus_queue_oldest_message_age_seconds{instance="ill", queue="orders"}', values: 0+60x30 }
      - { series: 'apus_queue_dequeued_messages_total{instance="ill", queue="orders"}', values: 7x30 }
      - { series: 'apus_queue_paused{instance="ill", queue="orders"}', values: 0x30 }
      - { series: 'apus_queue_oldest_message_age_seconds{instance="well", queue="orders"}', values: 5000x30 }
      - { series: 'apus_queue_dequeued_messages_total{instance="well", queue="orders"}', values: 0+1x30 }
      - { series: 'apus_queue_oldest_message_age_seconds{instance="well", queue="paused"}', values: 5000x30 }
      - { series: 'apus_queue_paused{instance="well", queue="paused"}', values: 1x30 }
      - { series: 'apus_queue_oldest_message_age_seconds{instance="well", queue="dlq"}', values: 5000x30 }
      - { series: 'apus_queue_full{instance="ill"}', values: 1x30 }
      - { series: 'apus_queue_full{instance="well"}', values: 0x28 1 1 }
      - { series: 'apus_queue_messages{instance="ill", queue="dlq"}', values: 3x30 }
      - { series: 'apus_queue_messages{instance="well", queue="orders"}', values: 3x30 }
      - { series: 'apus_subscription_slow{instance="ill"}', values: 1x30 }
      - { series: 'apus_subscription_slow{instance="well"}', values: 0x30 }
      - { series: 'apus_dropped_messages_total{instance="ill", reason="refused"}', values: 0+1x30 }
      - { series: 'apus_dropped_messages_total{instance="well", reason="expired"}', values: 0+1x30 }

      - { series: 'apus_bridge_running{instance="ill"}', values: 0x30 }
      - { series: 'apus_bridge_running{instance="well"}', values: 1x30 }
      - { series: 'apus_bridge_oldest_message_age_seconds{instance="ill"}', values: 0+60x30 }
      - { series: 'apus_bridge_sent_messages_total{instance="ill"}', values: 7x30 }
      - { series: 'apus_bridge_oldest_message_age_seconds{instance="well"}', values: 5000x30 }
      - { series: 'apus_bridge_sent_messages_total{instance="well"}', values: 0+1x30 }
      - { series: 'apus_replication_up{instance="ill"}', values: 0x30 }
      - { series: 'apus_replication_up{instance="well"}', values: 1x30 }
      - { series: 'apus_failed_logins_total{instance="ill"}', values: 0+5x30 }
      - { series: 'apus_failed_logins_total{instance="well"}', values: 0+1x30 }
    promql_expr_test:
      - expr: count by (instance, alertname) (ALERTS{alertstate="firing"})
        eval_time: 30m
        exp_samples:
          - { labels: '{instance="ill", alertname="ApusDown"}', value: 1 }
          - { labels: '{instance="ill", alertname="ApusRefusesWork"}', value: 1 }
          - { labels: '{instance="ill", alertname="ApusDiskLow"}', value: 1 }
          - { labels: '{instance="ill", alertname="ApusCertificateEnds"}', value: 1 }
          - { labels: '{instance="ill", alertname="ApusLinkDown"}', value: 1 }
          - { labels: '{alertname="ApusRouterAway"}', value: 1 }
          - { labels: '{instance="ill", alertname="ApusLaneStuck"}', value: 2 }
          - { labels: '{instance="ill", alertname="ApusClockSkew"}', value: 1 }
          - { labels: '{instance="ill", alertname="ApusQueueStuck"}', value: 1 }
          - { labels: '{instance="ill", alertname="ApusQueueFull"}', value: 1 }
          - { labels: '{instance="ill", alertname="ApusDeadLetters"}', value: 1 }
          - { labels: '{instance="ill", alertname="ApusSlowSubscriber"}', value: 1 }
          - { labels: '{instance="ill", alertname="ApusMessagesDropped"}', value: 1 }
          - { labels: '{instance="ill", alertname="ApusBridgeDown"}', value: 1 }
          - { labels: '{instance="ill", alertname="ApusBridgeStuck"}', value: 1 }
          - { labels: '{instance="ill", alertname="ApusReplicationDown"}', value: 1 }
          - { labels: '{instance="ill", alertname="ApusLoginsFail"}', value: 1 }
