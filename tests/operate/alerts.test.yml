# For `promtool test rules`. Each test lists every alert that fires, so the rest must be silent.
rule_files: [../../conf/alerts.yml]
evaluation_interval: 30s

tests:
  - name: a healthy node with a new tag, a blip and a careless client
    interval: 1m
    input_series:
      - { series: 'up{job="idgen"}', values: 1x30 }
      - { series: idgen_store_up, values: 1x30 }
      - { series: idgen_store_in_doubt, values: 0x30 }
      - { series: idgen_coordinator_up, values: 1x30 }
      - { series: 'idgen_runway_seconds{kind="segment"}', values: 5x30 }
      - { series: 'idgen_runway_seconds{kind="snowflake"}', values: 5x30 }
      - { series: idgen_store_repairs_total, values: 0x30 }
      - { series: 'idgen_errors_total{cause="request"}', values: 0+100x30 }
      - { series: 'idgen_errors_total{cause="store"}', values: 0x18 1x11 }
      - { series: 'idgen_lease_seconds_bucket{le="0.5"}', values: 0+100x30 }
      - { series: 'idgen_lease_seconds_bucket{le="+Inf"}', values: 0+100x30 }
      - { series: idgen_clock_ok, values: 1x30 }
      - { series: idgen_clock_offset_seconds, values: 0.2x30 }
      - { series: idgen_nodes_with_other_rules, values: 0x9 1x9 0x10 }
      - { series: idgen_free_workers, values: 1x30 }
      - { series: idgen_tag_range_used_ratio, values: 0.79x30 }
      - { series: idgen_layout_remaining_seconds, values: 40000000x30 }
      - { series: idgen_connections, values: 80x30 }
      - { series: idgen_max_connections, values: 100x30 }
    promql_expr_test:
      - expr: count_over_time(ALERTS{alertstate="firing"}[30m])
        eval_time: 30m
        exp_samples: []

  - name: the store is down while etcd is up
    interval: 1m
    input_series:
      - { series: 'idgen_store_up{instance="a"}', values: 0x10 }
      - { series: 'idgen_coordinator_up{instance="a"}', values: 1x10 }
      - { series: 'idgen_runway_seconds{instance="a",kind="segment"}', values: 600-60x10 }
      - { series: 'idgen_runway_seconds{instance="a",kind="snowflake"}', values: 5x10 }
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 4m
        exp_samples: [{ labels: '{alertname="IdgenStoreDown"}', value: 1 }]
    alert_rule_test:
      - alertname: IdgenRunningDry
        eval_time: 7m
        exp_alerts:
          - exp_labels: { instance: a, kind: segment, severity: critical }
            exp_annotations: { summary: a runs out of segment IDs within five minutes. }

  - name: a tag nears its end, until its MAX is raised
    interval: 1m
    input_series:
      - { series: 'idgen_tag_range_used_ratio{instance="a"}', values: 0.5x4 0.85x9 0.085x5 }
    alert_rule_test:
      - { alertname: IdgenTagEnding, eval_time: 9m, exp_alerts: [] }
      - alertname: IdgenTagEnding
        eval_time: 11m
        exp_alerts:
          - exp_labels: { instance: a, severity: warning }
            exp_annotations: { summary: A tag has used 85% of its range. The status page of a names it. }
      - { alertname: IdgenTagEnding, eval_time: 16m, exp_alerts: [] }

  - name: everything is wrong
    interval: 1m
    input_series:
      - { series: 'up{job="idgen"}', values: 0x30 }
      - { series: idgen_store_up, values: 0x30 }
      - { series: idgen_store_in_doubt, values: 1x30 }
      - { series: idgen_coordinator_up, values: 0x30 }
      - { series: 'idgen_runway_seconds{kind="segment"}', values: 5x30 }
      - { series: 'idgen_runway_seconds{kind="snowflake"}', values: 5x30 }
      - { series: idgen_store_repairs_total, values: 0x5 1x24 }
      - { series: 'idgen_errors_total{cause="store"}', values: 0+1x30 }
      - { series: 'idgen_lease_seconds_bucket{le="0.5"}', values: 0+90x30 }
      - { series: 'idgen_lease_seconds_bucket{le="1"}', values: 0+100x30 }
      - { series: 'idgen_lease_seconds_bucket{le="+Inf"}', values: 0+100x30 }
      - { series: idgen_clock_ok, values: 0x30 }
      - { series: idgen_clock_offset_seconds, values: -6x30 }
      - { series: idgen_nodes_with_other_rules, values: 1x30 }
      - { series: idgen_free_workers, values: 0x30 }
      - { series: idgen_tag_range_used_ratio, values: 1x30 }
      - { series: idgen_layout_remaining_seconds, values: 30000000x30 }
      - { series: idgen_connections, values: 95x30 }
      - { series: idgen_max_connections, values: 100x30 }
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 30m
        exp_samples:
          - { labels: '{alertname="IdgenNodeDown"}', value: 1 }
          - { labels: '{alertname="IdgenStoreDown"}', value: 1 }
          - { labels: '{alertname="IdgenCoordinatorDown"}', value: 1 }
          - { labels: '{alertname="IdgenRunningDry"}', value: 2 }
          - { labels: '{alertname="IdgenStoreInDoubt"}', value: 1 }
          - { labels: '{alertname="IdgenStoreForgotCommits"}', value: 1 }
          - { labels: '{alertname="IdgenRefusingRequests"}', value: 1 }
          - { labels: '{alertname="IdgenSlowLeases"}', value: 1 }
          - { labels: '{alertname="IdgenClockWrong"}', value: 1 }
          - { labels: '{alertname="IdgenClockDrifting"}', value: 1 }
          - { labels: '{alertname="IdgenTagRulesDiffer"}', value: 1 }
          - { labels: '{alertname="IdgenNoFreeWorkers"}', value: 1 }
          - { labels: '{alertname="IdgenTagEnding"}', value: 1 }
          - { labels: '{alertname="IdgenLayoutEnding"}', value: 1 }
          - { labels: '{alertname="IdgenConnectionsNearLimit"}', value: 1 }
