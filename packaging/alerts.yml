# Prometheus alert rules for the metrics of `loopscope agent --metrics`; see docs/reference/metrics.md.
# "critical" means that users are failing now, or soon will. Change the limits to suit your services.
groups:
  - name: loopscope-services
    rules:
      - alert: LoopscopeLoopStuck
        expr: loopscope_ongoing_stall_seconds{loop="main"} > 10
        labels: { severity: critical }
        annotations:
          summary: An event loop of {{ $labels.service }} on {{ $labels.host }} is stuck.
          description: Run `loopscope dump` on its process to see the line.

      - alert: LoopscopeLoopBlocked
        expr: |
          sum without (cause) (rate(loopscope_stall_seconds_sum{loop="main"}[5m]))
            / rate(loopscope_loop_watched_seconds_total{loop="main"}[5m]) > 0.05
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: The event loops of {{ $labels.service }} on {{ $labels.host }} are blocked {{ $value | humanizePercentage }} of the time.
          description: Run `loopscope report` on its recording for the cause, the line and the fix.

      - alert: LoopscopeLoopSaturated
        expr: avg_over_time(loopscope_loop_utilisation_max_ratio{loop="main"}[5m]) > 0.9
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: An event loop of {{ $labels.service }} on {{ $labels.host }} has almost no idle time.
          description: Run `loopscope report` on its recording for the hottest functions, or add processes.

      - alert: LoopscopeCpuThrottled
        expr: rate(loopscope_throttled_seconds_total[5m]) > 0.1
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: A CPU quota holds {{ $labels.service }} on {{ $labels.host }} back {{ $value | humanizePercentage }} of the time.
          description: Raise its CPU limit, or lessen its work.

      - alert: LoopscopeFinding
        expr: loopscope_ongoing_findings > 0
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: loopscope finds {{ $labels.type }} in {{ $labels.service }} on {{ $labels.host }}.
          description: Run `loopscope report` on its recording for the line and the fix.

      # Growth that is only suspected does not page.
      - alert: LoopscopeMemoryRunningOut
        expr: |
          loopscope_memory_time_left_seconds < 3600
            and ignoring (loop, type) loopscope_ongoing_findings{type="memory-growth"} > 0
        for: 5m
        labels: { severity: critical }
        annotations:
          summary: A process of {{ $labels.service }} on {{ $labels.host }} will run out of memory in {{ $value | humanizeDuration }}.
          description: Run `loopscope report` on its recording for what grows and what holds it.

      - alert: LoopscopeOutOfMemory
        expr: increase(loopscope_out_of_memory_total[10m]) > 0
        labels: { severity: critical }
        annotations:
          summary: A process or worker of {{ $labels.service }} on {{ $labels.host }} ran out of memory.
          description: Run `loopscope report` on its recording for what grew.

      - alert: LoopscopeCrashed
        expr: increase(loopscope_crashes_total[10m]) > 0
        labels: { severity: warning }
        annotations:
          summary: A process of {{ $labels.service }} on {{ $labels.host }} died of a signal.
          description: Run `loopscope report` on its recording for its last moments.

      # These two need --requests.
      - alert: LoopscopeRequestsFailing
        expr: |
          rate(loopscope_requests_failed_total[5m]) / rate(loopscope_request_seconds_count[5m]) > 0.05
            and increase(loopscope_requests_failed_total[5m]) >= 5
        for: 5m
        labels: { severity: critical }
        annotations:
          summary: '{{ $value | humanizePercentage }} of {{ $labels.method }} {{ $labels.route }} fail in {{ $labels.service }} on {{ $labels.host }}.'
          description: Run `loopscope requests` on its recording for the failed requests.

      - alert: LoopscopeRequestsHanging
        expr: loopscope_requests_hanging > 0
        for: 2m
        labels: { severity: critical }
        annotations:
          summary: Requests to {{ $labels.method }} {{ $labels.route }} hang in {{ $labels.service }} on {{ $labels.host }}.
          description: Run `loopscope dump` on its process to see what they wait for.

  # While one of these fires, the silence of the others says nothing.
  - name: loopscope-itself
    rules:
      - alert: LoopscopeDown
        expr: up == 0 and on (job, instance) last_over_time(loopscope_threshold_seconds[1h])
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: loopscope at {{ $labels.instance }} does not answer.
          description: Check that its agent runs.

      - alert: LoopscopeBlind
        expr: rate(loopscope_blind_seconds_total[5m]) > 0.01
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: Stalls of {{ $labels.service }} on {{ $labels.host }} could be missed {{ $value | humanizePercentage }} of the time.
          description: The warnings in the agent's log say why.

      - alert: LoopscopeUnwatched
        expr: loopscope_unwatched_processes > 0
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: loopscope cannot watch {{ $value }} of the processes on {{ $labels.host }}.
          description: The warnings in the agent's log say why.

      - alert: LoopscopeNotRecording
        expr: increase(loopscope_unrecorded_events_total[10m]) > 0
        labels: { severity: warning }
        annotations:
          summary: The recordings on {{ $labels.host }} are losing events.
          description: Check whether the agent's disk is full or slow.

      - alert: LoopscopeOtlpDropping
        expr: increase(loopscope_otlp_dropped_total[10m]) > 0
        labels: { severity: warning }
        annotations:
          summary: loopscope on {{ $labels.host }} drops {{ $labels.signal }} ({{ $labels.reason }}).
          description: The warnings in the agent's log say what the collector answered.
