# Cases for `promtool test rules`. Each lists every alert that fires.
rule_files: [../../../artifacts/chart/alerts.yaml]
evaluation_interval: 1m
tests:
- name: at rest
  interval: 1m
  input_series:
  - {series: 'scalebridge_serving_certificate_expiration_timestamp_seconds{pod="a"}', values: 9999999+0x40}
  - {series: 'scalebridge_serving_certificate_expiration_timestamp_seconds{pod="b"}', values: 9999999+0x40}
  - {series: 'scalebridge_guard_workload_uncalled_rescales{pod="a",kind="_other",namespace="_other",name="_other"}', values: 0+0x40}
  - {series: 'scalebridge_guard_workload_uncalled_rescales{pod="b",kind="_other",namespace="_other",name="_other"}', values: 0+0x40}
  promql_expr_test:
  - {expr: &firing 'count by (alertname, kind, namespace, name) (ALERTS{alertstate="firing"})', eval_time: 20m, exp_samples: []}
- name: the only replica is not called
  interval: 1m
  input_series:
  - {series: 'scalebridge_serving_certificate_expiration_timestamp_seconds{pod="a"}', values: 9999999+0x40}
  - {series: 'scalebridge_guard_workload_uncalled_rescales{pod="a",kind="Deployment",namespace="shop",name="web"}', values: 1+1x40}
  promql_expr_test:
  - {expr: *firing, eval_time: 4m, exp_samples: []}
  - {expr: *firing, eval_time: 6m, exp_samples: [{labels: '{alertname="ScalebridgeWebhookNotCalled",namespace="shop"}', value: 1}]}
- name: neither replica is called, until one is
  interval: 1m
  input_series:
  - {series: 'scalebridge_serving_certificate_expiration_timestamp_seconds{pod="a"}', values: 9999999+0x40}
  - {series: 'scalebridge_serving_certificate_expiration_timestamp_seconds{pod="b"}', values: 9999999+0x40}
  - {series: 'scalebridge_guard_workload_uncalled_rescales{pod="a",kind="Deployment",namespace="shop",name="web"}', values: 1+1x40}
  - {series: 'scalebridge_guard_workload_uncalled_rescales{pod="b",kind="Deployment",namespace="shop",name="web"}', values: 1+1x9 stale}
  promql_expr_test:
  - {expr: *firing, eval_time: 6m, exp_samples: [{labels: '{alertname="ScalebridgeWebhookNotCalled",namespace="shop"}', value: 1}]}
  - {expr: *firing, eval_time: 11m, exp_samples: []}
- name: one replica gets every call
  interval: 1m
  input_series:
  - {series: 'scalebridge_serving_certificate_expiration_timestamp_seconds{pod="a"}', values: 9999999+0x40}
  - {series: 'scalebridge_serving_certificate_expiration_timestamp_seconds{pod="b"}', values: 9999999+0x40}
  - {series: 'scalebridge_guard_workload_uncalled_rescales{pod="b",kind="Deployment",namespace="shop",name="web"}', values: 1+1x40}
  promql_expr_test:
  - {expr: *firing, eval_time: 20m, exp_samples: []}
- name: each replica gets the calls for another workload
  interval: 1m
  input_series:
  - {series: 'scalebridge_serving_certificate_expiration_timestamp_seconds{pod="a"}', values: 9999999+0x40}
  - {series: 'scalebridge_serving_certificate_expiration_timestamp_seconds{pod="b"}', values: 9999999+0x40}
  - {series: 'scalebridge_guard_workload_uncalled_rescales{pod="a",kind="Deployment",namespace="shop",name="web"}', values: 1+1x40}
  - {series: 'scalebridge_guard_workload_uncalled_rescales{pod="b",kind="Deployment",namespace="shop",name="api"}', values: 1+1x40}
  promql_expr_test:
  - {expr: *firing, eval_time: 20m, exp_samples: []}
- name: the replica that was called is replaced
  interval: 1m
  input_series:
  - {series: 'scalebridge_serving_certificate_expiration_timestamp_seconds{pod="a"}', values: 9999999+0x5 stale}
  - {series: 'scalebridge_serving_certificate_expiration_timestamp_seconds{pod="b"}', values: 9999999+0x40}
  - {series: 'scalebridge_serving_certificate_expiration_timestamp_seconds{pod="c"}', values: _x8 9999999+0x30}
  - {series: 'scalebridge_guard_workload_uncalled_rescales{pod="b",kind="Deployment",namespace="shop",name="web"}', values: 1+1x40}
  promql_expr_test:
  - {expr: *firing, eval_time: 9m, exp_samples: []}
  - {expr: *firing, eval_time: 12m, exp_samples: []}
  - {expr: *firing, eval_time: 20m, exp_samples: []}
- name: workloads past the limit cannot be told apart
  interval: 1m
  input_series:
  - {series: 'scalebridge_serving_certificate_expiration_timestamp_seconds{pod="a"}', values: 9999999+0x40}
  - {series: 'scalebridge_serving_certificate_expiration_timestamp_seconds{pod="b"}', values: 9999999+0x40}
  - {series: 'scalebridge_guard_workload_uncalled_rescales{pod="a",kind="_other",namespace="_other",name="_other"}', values: 1+1x40}
  - {series: 'scalebridge_guard_workload_uncalled_rescales{pod="b",kind="_other",namespace="_other",name="_other"}', values: 1+1x40}
  promql_expr_test:
  - {expr: *firing, eval_time: 20m, exp_samples: []}
- name: a workload's first write is unchecked
  interval: 1m
  input_series:
  - {series: 'scalebridge_serving_certificate_expiration_timestamp_seconds{pod="a"}', values: 9999999+0x40}
  - {series: 'scalebridge_guard_workload_writes_total{pod="a",kind="Deployment",namespace="shop",name="web",outcome="unchecked"}', values: _x15 1+0x25}
  promql_expr_test:
  - {expr: *firing, eval_time: 14m, exp_samples: []}
  - {expr: *firing, eval_time: 16m, exp_samples: [{labels: '{alertname="ScalebridgeGuardUnchecked",kind="Deployment",namespace="shop",name="web"}', value: 1}]}
  - {expr: *firing, eval_time: 27m, exp_samples: []}
- name: a later write is unchecked, on one of two replicas
  interval: 1m
  input_series:
  - {series: 'scalebridge_serving_certificate_expiration_timestamp_seconds{pod="a"}', values: 9999999+0x40}
  - {series: 'scalebridge_serving_certificate_expiration_timestamp_seconds{pod="b"}', values: 9999999+0x40}
  - {series: 'scalebridge_guard_workload_writes_total{pod="a",kind="Deployment",namespace="shop",name="web",outcome="unchecked"}', values: 0+0x40}
  - {series: 'scalebridge_guard_workload_writes_total{pod="b",kind="Deployment",namespace="shop",name="web",outcome="unchecked"}', values: 0+0x15 1+0x24}
  promql_expr_test:
  - {expr: *firing, eval_time: 14m, exp_samples: []}
  - {expr: *firing, eval_time: 17m, exp_samples: [{labels: '{alertname="ScalebridgeGuardUnchecked",kind="Deployment",namespace="shop",name="web"}', value: 1}]}
  - {expr: *firing, eval_time: 28m, exp_samples: []}
- name: a scrape fails long after an unchecked write
  interval: 1m
  input_series:
  - {series: 'scalebridge_serving_certificate_expiration_timestamp_seconds{pod="a"}', values: 9999999+0x40}
  - {series: 'scalebridge_guard_workload_writes_total{pod="a",kind="Deployment",namespace="shop",name="web",outcome="unchecked"}', values: 1+0x14 stale 1+0x24}
  promql_expr_test:
  - {expr: *firing, eval_time: 25m, exp_samples: []}
- name: writes are held
  interval: 1m
  input_series:
  - {series: 'scalebridge_serving_certificate_expiration_timestamp_seconds{pod="a"}', values: 9999999+0x40}
  - {series: 'scalebridge_guard_workload_writes_total{pod="a",kind="Deployment",namespace="shop",name="web",outcome="held"}', values: 1+4x40}
  - {series: 'scalebridge_guard_workload_writes_total{pod="a",kind="Deployment",namespace="shop",name="web",outcome="unchecked"}', values: 0+0x40}
  promql_expr_test:
  - {expr: *firing, eval_time: 20m, exp_samples: []}
- name: without the API, one replica is down
  interval: 1m
  input_series:
  - {series: 'scalebridge_serving_certificate_expiration_timestamp_seconds{pod="a"}', values: 9999999+0x5 stale}
  - {series: 'scalebridge_serving_certificate_expiration_timestamp_seconds{pod="b"}', values: 9999999+0x40}
  promql_expr_test:
  - {expr: *firing, eval_time: 20m, exp_samples: []}
- name: without the API, both replicas are down
  interval: 1m
  input_series:
  - {series: 'scalebridge_serving_certificate_expiration_timestamp_seconds{pod="a"}', values: 9999999+0x5 stale}
  - {series: 'scalebridge_serving_certificate_expiration_timestamp_seconds{pod="b"}', values: 9999999+0x5 stale}
  promql_expr_test:
  - {expr: *firing, eval_time: 6m, exp_samples: []}
  - {expr: *firing, eval_time: 7m, exp_samples: [{labels: '{alertname="ScalebridgeDown"}', value: 1}]}
- name: a write passes the keep-count webhook unanswered, and later another
  interval: 1m
  input_series:
  - {series: 'scalebridge_serving_certificate_expiration_timestamp_seconds{pod="a"}', values: 9999999+0x40}
  - {series: 'apiserver_admission_webhook_fail_open_count{name="keep-count.scalebridge.dev"}', values: _x10 1+0x14 2+0x15}
  - {series: 'apiserver_admission_webhook_fail_open_count{name="someone.example.com"}', values: 1+1x40}
  promql_expr_test:
  - {expr: *firing, eval_time: 9m, exp_samples: []}
  - {expr: *firing, eval_time: 10m, exp_samples: [{labels: '{alertname="ScalebridgeCountsNotKept"}', value: 1}]}
  - {expr: *firing, eval_time: 20m, exp_samples: []}
  - {expr: *firing, eval_time: 25m, exp_samples: [{labels: '{alertname="ScalebridgeCountsNotKept"}', value: 1}]}
- name: no dry run passes the keep-count webhook, until one does
  interval: 1m
  input_series:
  - {series: 'scalebridge_serving_certificate_expiration_timestamp_seconds{pod="a"}', values: 9999999+0x40}
  - {series: 'scalebridge_keep_count_webhook_uncalled{pod="a"}', values: 1+0x40}
  - {series: 'scalebridge_keep_count_webhook_uncalled{pod="b"}', values: 1+0x9 0+0x30}
  promql_expr_test:
  - {expr: *firing, eval_time: 1m, exp_samples: []}
  - {expr: *firing, eval_time: 3m, exp_samples: [{labels: '{alertname="ScalebridgeKeepCountNotCalled"}', value: 1}]}
  - {expr: *firing, eval_time: 11m, exp_samples: []}
- name: with the API, the server is down
  interval: 1m
  input_series:
  - {series: 'scalebridge_serving_certificate_expiration_timestamp_seconds{pod="a"}', values: 9999999+0x5 stale}
  - {series: 'aggregator_unavailable_apiservice{name="v1.scalebridge.dev"}', values: 0+0x5 1+0x34}
  promql_expr_test:
  - {expr: *firing, eval_time: 20m, exp_samples: [{labels: '{alertname="ScalebridgeUnavailable",name="v1.scalebridge.dev"}', value: 1}]}
- name: with the API, the server is not scraped
  interval: 1m
  input_series:
  - {series: 'aggregator_unavailable_apiservice{name="v1.scalebridge.dev"}', values: 0+0x40}
  promql_expr_test:
  - {expr: *firing, eval_time: 20m, exp_samples: []}
- name: the last server goes while a hold is active
  interval: 1m
  input_series:
  - {series: 'aggregator_unavailable_apiservice{name="v1.scalebridge.dev"}', values: 0+0x120}
  - {series: 'scalebridge_holds{pod="a",reason="Holding"}', values: 1+0x5 stale}
  - {series: 'scalebridge_holds{pod="b",reason="Holding"}', values: 1+0x10 stale}
  promql_expr_test:
  - {expr: *firing, eval_time: 9m, exp_samples: []}
  - {expr: *firing, eval_time: 12m, exp_samples: [{labels: '{alertname="ScalebridgeHoldsNotInForce"}', value: 1}]}
  - {expr: *firing, eval_time: 100m, exp_samples: [{labels: '{alertname="ScalebridgeHoldsNotInForce"}', value: 1}]}
- name: it goes after the last hold has ended, which a pod that went earlier never saw
  interval: 1m
  input_series:
  - {series: 'aggregator_unavailable_apiservice{name="v1.scalebridge.dev"}', values: 0+0x40}
  - {series: 'scalebridge_holds{pod="a",reason="Holding"}', values: 1+0x2 stale}
  - {series: 'scalebridge_holds{pod="b",reason="Holding"}', values: 1+0x5 0+0x10 stale}
  - {series: 'scalebridge_holds{pod="b",reason="Ended"}', values: _x6 1+0x10 stale}
  promql_expr_test:
  - {expr: *firing, eval_time: 25m, exp_samples: []}
- name: a hold lacks a right, and another only its HPA, which KEDA has paused
  interval: 1m
  input_series:
  - {series: 'scalebridge_serving_certificate_expiration_timestamp_seconds{pod="a"}', values: 9999999+0x40}
  - {series: 'scalebridge_holds{pod="a",reason="Forbidden"}', values: 1+0x40}
  - {series: 'scalebridge_holds{pod="a",reason="NoAutoscaler"}', values: 1+0x40}
  promql_expr_test:
  - {expr: *firing, eval_time: 9m, exp_samples: []}
  - {expr: *firing, eval_time: 11m, exp_samples: [{labels: '{alertname="ScalebridgeHoldFailing"}', value: 1}]}
- name: a member of the store is replaced in an upgrade, and later lost
  interval: 1m
  input_series:
  - {series: 'scalebridge_serving_certificate_expiration_timestamp_seconds{pod="a"}', values: 9999999+0x40}
  - {series: 'scalebridge_store_has_quorum{pod="a"}', values: 1+0x40}
  - {series: 'scalebridge_store_member_up{pod="a",member="a"}', values: 1+0x40}
  - {series: 'scalebridge_store_member_up{pod="a",member="c"}', values: 1 0 0 1+0x6 0+0x9 1+0x20}
  - {series: 'scalebridge_store_member_up{pod="b",member="c"}', values: 1 0 0 1+0x37}
  promql_expr_test:
  - {expr: *firing, eval_time: 2m, exp_samples: []}
  - {expr: *firing, eval_time: 9m, exp_samples: []}
  - {expr: *firing, eval_time: 16m, exp_samples: [{labels: '{alertname="ScalebridgeStoreMemberLost"}', value: 1}]}
  - {expr: *firing, eval_time: 21m, exp_samples: []}
- name: one member is cut off, and then all are
  interval: 1m
  input_series:
  - {series: 'scalebridge_serving_certificate_expiration_timestamp_seconds{pod="a"}', values: 9999999+0x40}
  - {series: 'scalebridge_store_has_quorum{pod="a"}', values: 0+0x40}
  - {series: 'scalebridge_store_has_quorum{pod="b"}', values: 1+0x9 0+0x30}
  - {series: 'scalebridge_store_member_up{pod="b",member="a"}', values: 0+0x40}
  - {series: 'scalebridge_store_member_up{pod="b",member="b"}', values: 1+0x9 0+0x30}
  promql_expr_test:
  - {expr: *firing, eval_time: 9m, exp_samples: [{labels: '{alertname="ScalebridgeStoreMemberLost"}', value: 1}]}
  - {expr: *firing, eval_time: 20m, exp_samples: [{labels: '{alertname="ScalebridgeStoreQuorumLost"}', value: 1}]}
- name: a decrease goes through unmarked, and later a busy pod is removed
  interval: 1m
  input_series:
  - {series: 'scalebridge_serving_certificate_expiration_timestamp_seconds{pod="a"}', values: 9999999+0x60}
  - {series: 'scalebridge_scale_in_unprotected_decreases_total{pod="a"}', values: 0+0x5 1+0x55}
  - {series: 'scalebridge_scale_in_busy_pods_removed_total{pod="a"}', values: 0+0x30 2+0x30}
  promql_expr_test:
  - {expr: *firing, eval_time: 4m, exp_samples: []}
  - {expr: *firing, eval_time: 8m, exp_samples: [{labels: '{alertname="ScalebridgeScaleInUnprotected"}', value: 1}]}
  - {expr: *firing, eval_time: 33m, exp_samples: [{labels: '{alertname="ScalebridgeBusyPodsRemoved"}', value: 1}]}
  - {expr: *firing, eval_time: 55m, exp_samples: []}
