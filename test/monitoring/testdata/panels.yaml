# A day of two servers, with a sample each minute, and what each query of each panel shows for the namespace shop at its end.
series:
# Server a held 5 replicas of 2 cores and 4 GiB for two hours, and then b, as the next leader, did so for one.
- {series: 'scalebridge_guard_workload_saved_replica_seconds_total{pod="a",kind="Deployment",namespace="shop",name="web",mode="Enabled"}', values: _x60 0 0+300x120 36000+0x30}
- {series: 'scalebridge_guard_workload_saved_replica_seconds_total{pod="b",kind="Deployment",namespace="shop",name="web",mode="Enabled"}', values: _x600 0 0+300x60 18000+0x30}
- {series: 'scalebridge_guard_workload_saved_cpu_core_seconds_total{pod="a",kind="Deployment",namespace="shop",name="web",mode="Enabled"}', values: _x60 0 0+600x120 72000+0x30}
- {series: 'scalebridge_guard_workload_saved_cpu_core_seconds_total{pod="b",kind="Deployment",namespace="shop",name="web",mode="Enabled"}', values: _x600 0 0+600x60 36000+0x30}
- {series: 'scalebridge_guard_workload_saved_memory_byte_seconds_total{pod="a",kind="Deployment",namespace="shop",name="web",mode="Enabled"}', values: _x60 0 0+1288490188800x120 154618822656000+0x30}
- {series: 'scalebridge_guard_workload_saved_memory_byte_seconds_total{pod="b",kind="Deployment",namespace="shop",name="web",mode="Enabled"}', values: _x600 0 0+1288490188800x60 77309411328000+0x30}
# In observe mode, 8 replicas of 1 core and 2 GiB ran for an hour, twice. The series expired in between.
- {series: 'scalebridge_guard_workload_saved_replica_seconds_total{pod="a",kind="Deployment",namespace="shop",name="cart",mode="Observe"}', values: _x60 0 0+480x60 28800+0x30 _x300 0 0+480x60 28800+0x30}
- {series: 'scalebridge_guard_workload_saved_cpu_core_seconds_total{pod="a",kind="Deployment",namespace="shop",name="cart",mode="Observe"}', values: _x60 0 0+480x60 28800+0x30 _x300 0 0+480x60 28800+0x30}
- {series: 'scalebridge_guard_workload_saved_memory_byte_seconds_total{pod="a",kind="Deployment",namespace="shop",name="cart",mode="Observe"}', values: _x60 0 0+1030792151040x60 61847529062400+0x30 _x300 0 0+1030792151040x60 61847529062400+0x30}
- {series: 'scalebridge_guard_workload_saved_replica_seconds_total{pod="a",kind="Deployment",namespace="other",name="web",mode="Enabled"}', values: 0+600x1440}
- {series: 'scalebridge_guard_workload_held_replicas{pod="a",kind="Deployment",namespace="shop",name="web",direction="up"}', values: 0+0x1440}
- {series: 'scalebridge_guard_workload_held_replicas{pod="b",kind="Deployment",namespace="shop",name="web",direction="up"}', values: 3+0x1440}
- {series: 'scalebridge_guard_workload_writes_total{pod="b",kind="Deployment",namespace="shop",name="web",outcome="held"}', values: _x1430 0+4x10}
- {series: 'scalebridge_guard_workload_writes_total{pod="b",kind="Deployment",namespace="shop",name="web",outcome="unchecked"}', values: _x1430 0+1x10}
- {series: 'scalebridge_guard_workload_uncalled_rescales{pod="a",kind="Deployment",namespace="shop",name="web"}', values: 2+0x1440}
- {series: 'scalebridge_guard_workload_uncalled_rescales{pod="b",kind="Deployment",namespace="shop",name="web"}', values: 5+0x1440}
- {series: 'scalebridge_serving_certificate_expiration_timestamp_seconds{pod="a"}', values: 90000+0x1440}
- {series: 'scalebridge_serving_certificate_expiration_timestamp_seconds{pod="b"}', values: 99000+0x1440}
- {series: 'scalebridge_keep_count_writes_total{pod="a",namespace="shop",outcome="kept"}', values: 0+2x1440}
- {series: 'scalebridge_scale_in_waiting_decreases{pod="a"}', values: 2+0x1440}
- {series: 'scalebridge_scale_in_waiting_decreases{pod="b"}', values: 1+0x1440}
- {series: 'scalebridge_scale_in_spared_pods_total{pod="a",mode="enabled"}', values: 0+2x1440}
- {series: 'scalebridge_scale_in_busy_pods_removed_total{pod="a"}', values: 0+0x1420 4+0x20}
panels:
  Saved yesterday: [[{labels: '{}', value: 15}], [{labels: '{}', value: 30}], [{labels: '{}', value: 60}]]
  Could have been saved yesterday: [[{labels: '{}', value: 16}], [{labels: '{}', value: 16}], [{labels: '{}', value: 32}]]
  Replicas held back: [[{labels: '{}', value: 3}]]
  Workloads unchecked: [[{labels: '{}', value: 1}]]
  Workloads the webhook missed: [[{labels: '{}', value: 1}]]
  Servers up: [[{labels: '{}', value: 2}]]
  Certificate expires in: [[{labels: '{}', value: 3600}]]
  Replicas held, by workload: [[{labels: '{kind="Deployment",namespace="shop",name="web",direction="up"}', value: 3}]]
  Writes a minute, by outcome: [[{labels: '{outcome="held"}', value: 4}, {labels: '{outcome="unchecked"}', value: 1}]]
  Writes not simply granted, by workload: [[{labels: '{kind="Deployment",namespace="shop",name="web",outcome="held"}', value: 40}, {labels: '{kind="Deployment",namespace="shop",name="web",outcome="unchecked"}', value: 10}]]
  Rescales that the webhook missed, by workload: [[{labels: '{kind="Deployment",namespace="shop",name="web"}', value: 2}]]
  Counts kept an hour, by namespace: [[{labels: '{namespace="shop",outcome="kept"}', value: 120}]]
  Safe scale-in, in all namespaces: [[{labels: '{}', value: 3}], [{labels: '{mode="enabled"}', value: 120}], [{labels: '{}', value: 4}]]
