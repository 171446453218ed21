# Prometheus alert rules, for a scrape job named idgen. docs/monitoring.md explains the metrics,
# and says what to do about each alert.
groups:
  - name: idgen
    rules:
      - alert: IdgenNodeDown
        expr: up{job="idgen"} == 0
        for: 2m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.instance }} does not answer. Its log says why."

      - alert: IdgenStoreDown
        expr: idgen_store_up == 0
        for: 1m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.instance }} cannot use its store. Cold and strict tags fail."

      - alert: IdgenCoordinatorDown
        expr: idgen_coordinator_up == 0
        for: 1m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.instance }} cannot use its coordinator, so its ceilings stand still."

      # The runway is how long a node can serve through an outage. A new tag or worker ID always has
      # a short one, so this fires only during an outage.
      - alert: IdgenRunningDry
        expr: |
          (idgen_runway_seconds{kind="segment"} < 300 and ignoring (kind) idgen_store_up == 0)
          or (idgen_runway_seconds{kind="snowflake"} < 300 and ignoring (kind) idgen_coordinator_up == 0)
        for: 30s
        labels: { severity: critical }
        annotations:
          summary: "{{ $labels.instance }} runs out of {{ $labels.kind }} IDs within five minutes."

      # This waits a minute, because running nodes can end a doubt by themselves within 35 seconds.
      # docs/recovery.md says what to do if they do not.
      - alert: IdgenStoreInDoubt
        expr: idgen_store_in_doubt == 1
        for: 1m
        labels: { severity: critical }
        annotations:
          summary: "The store of {{ $labels.instance }} is in doubt, and grants no IDs. Run idgen check for the remedy."

      - alert: IdgenStoreForgotCommits
        expr: increase(idgen_store_repairs_total[1h]) > 0
        labels: { severity: critical }
        annotations:
          summary: "The store of {{ $labels.instance }} lost commits, which the node wrote back. Replicate synchronously."

      # This leaves out the errors that clients cause themselves.
      - alert: IdgenRefusingRequests
        expr: rate(idgen_errors_total{cause!~"request|auth|permission|protocol|limit"}[2m]) > 0
        for: 3m
        labels: { severity: critical }
        annotations:
          summary: "{{ $labels.instance }} keeps answering errors of cause {{ $labels.cause }}."

      - alert: IdgenSlowLeases
        expr: histogram_quantile(0.99, rate(idgen_lease_seconds_bucket[10m])) > 0.5
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: "The store of {{ $labels.instance }} takes over half a second to commit."

      - alert: IdgenClockWrong
        expr: idgen_clock_ok == 0
        for: 1m
        labels: { severity: critical }
        annotations:
          summary: "The clock of {{ $labels.instance }} is unfit to make snowflakes. Correct it."

      - alert: IdgenClockDrifting
        expr: abs(idgen_clock_offset_seconds) > 5
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: "The clock of {{ $labels.instance }} is over 5 s from its peers'. At 30 s it may refuse snowflakes."

      - alert: IdgenTagRulesDiffer
        expr: idgen_nodes_with_other_rules > 0
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.instance }} and a peer create tags by different rules. Give every node the same."

      - alert: IdgenNoFreeWorkers
        expr: idgen_free_workers == 0
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: "Layout {{ $labels.layout }} has no worker ID for a node that is new or has crashed."

      # docs/operating.md says what to do about the tag.
      - alert: IdgenTagEnding
        expr: idgen_tag_range_used_ratio >= 0.8
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: "A tag has used {{ $value | humanizePercentage }} of its range. The status page of {{ $labels.instance }} names it."

      - alert: IdgenLayoutEnding
        expr: idgen_layout_remaining_seconds < 365 * 86400
        labels: { severity: warning }
        annotations:
          summary: "Layout {{ $labels.layout }} runs out of time within a year. Move to another."

      - alert: IdgenConnectionsNearLimit
        expr: idgen_connections / idgen_max_connections > 0.9
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.instance }} is near its limit of connections. Raise --max-connections."
