# A backlog alone is no fault: the alerts on queues, lanes and bridges fire when an old message waits and none moves.
# For sites that are offline by plan, exclude them from ApusDown, ApusLinkDown and ApusRouterAway, and raise
# ApusLaneStuck's 900 s.
groups:
  - name: apus-routers
    rules:
      - alert: ApusDown
        expr: up{job="apus"} == 0
        for: 2m
        labels: { severity: critical }
        annotations:
          summary: "{{ $labels.instance }} does not answer"
          description: "Other routers keep their messages for it. Look at its log."
      - alert: ApusRefusesWork
        expr: apus_trouble == 1
        for: 1m
        labels: { severity: critical }
        annotations:
          summary: "{{ $labels.instance }} refuses work: {{ $labels.subject }}"
          description: "Its /healthz gives the reason."
      - alert: ApusDiskLow
        expr: apus_disk_available_bytes / apus_disk_size_bytes < 0.1
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.instance }} has {{ $value | humanizePercentage }} of its disk left"
          description: "When it is full, persistent sends are refused."
      - alert: ApusCertificateEnds
        expr: apus_certificate_expiry_timestamp_seconds - time() < 30 * 86400
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: "The certificate {{ $labels.subject }} on {{ $labels.instance }} has less than 30 days left"
          description: "Renew it, as with `apus init --renew`, and reload."

  - name: apus-links
    rules:
      - alert: ApusLinkDown
        expr: apus_connector_up == 0
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.instance }} cannot dial {{ $labels.connector }}"
          description: "`apus show connectors` gives the error."
      # Only the side that dials has a connector, and Prometheus may not reach a spoke that is behind NAT.
      - alert: ApusRouterAway
        expr: max by (job, router) (apus_router_reachable) == 0
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: "No router has a path to {{ $labels.router }}"
          description: "`apus ping` shows how far the way is open. If it is gone for good, use `apus forget`."
      - alert: ApusLaneStuck
        expr: |
          apus_lane_oldest_message_age_seconds > 900
          unless time() - apus_lane_last_acknowledged_timestamp_seconds < 900
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: "Messages wait on {{ $labels.instance }} for {{ $labels.router }}, and none arrives"
          description: "`apus show lanes` and `apus why` give the cause."
      - alert: ApusClockSkew
        expr: abs(apus_link_clock_skew_seconds) > 5
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: "The clocks of {{ $labels.instance }} and {{ $labels.router }} differ"
          description: "Messages expire too early or too late."

  - name: apus-destinations
    rules:
      - alert: ApusQueueStuck
        expr: |
          apus_queue_oldest_message_age_seconds{queue!="dlq"} > 900
          unless increase(apus_queue_dequeued_messages_total[15m]) > 0
          unless apus_queue_paused == 1
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: "Nothing leaves {{ $labels.queue }} on {{ $labels.instance }}"
          description: "`apus why` gives the cause."
      - alert: ApusQueueFull
        expr: apus_queue_full == 1
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.queue }} on {{ $labels.instance }} is full"
          description: "Its producers wait. Add consumers, or raise its limits."
      - alert: ApusDeadLetters
        expr: apus_queue_messages{queue="dlq"} > 0
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.instance }} holds {{ $value }} dead letters"
          description: "`apus browse dlq` shows them."
      - alert: ApusSlowSubscriber
        expr: apus_subscription_slow == 1
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: "A subscriber to {{ $labels.topic }} on {{ $labels.instance }} has fallen behind"
          description: "`apus show subscriptions` names it."
      - alert: ApusMessagesDropped
        expr: increase(apus_dropped_messages_total{reason=~"slow-subscriber|refused"}[10m]) > 0
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.instance }} drops messages: {{ $labels.reason }}"
          description: "`apus show drops` counts them."

  - name: apus-edges
    rules:
      - alert: ApusBridgeDown
        expr: apus_bridge_running == 0
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: "The bridge {{ $labels.bridge }} on {{ $labels.instance }} does not run"
          description: "`apus show bridges` gives the cause."
      - alert: ApusBridgeStuck
        expr: |
          apus_bridge_oldest_message_age_seconds > 900
          unless increase(apus_bridge_sent_messages_total[15m]) > 0
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: "Messages wait at the bridge {{ $labels.bridge }} on {{ $labels.instance }}"
          description: "`apus show bridges` and `apus why` give the cause."
      - alert: ApusReplicationDown
        expr: apus_replication_up == 0
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: "The replication {{ $labels.replication }} on {{ $labels.instance }} is down"
          description: "`apus show replications` gives the error."
      - alert: ApusLoginsFail
        expr: increase(apus_failed_logins_total[10m]) > 20
        labels: { severity: warning }
        annotations:
          summary: "Logins fail at the {{ $labels.listener }} port of {{ $labels.instance }}"
          description: "The log names the users and their addresses."
