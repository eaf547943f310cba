# Each alert has an entry in docs/alerts.md, and a firing and a quiet case in alerts_test.yml.
# `critical` means that people in the exercise are missing something now.

groups:
  - name: longhaul
    rules:
      - alert: LonghaulGatewayDown
        expr: up{job=~"longhaul.*"} == 0
        for: 15s
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} does not answer Prometheus."
          runbook: docs/alerts.md#longhaulgatewaydown

      - alert: LonghaulLinkDown
        expr: longhaul_peer_up == 0
        for: 10s
        labels: {severity: critical}
        annotations:
          summary: "The link from {{ $labels.instance }} to {{ $labels.peer }} is down."
          runbook: docs/alerts.md#longhaullinkdown

      - alert: LonghaulLanDown
        expr: longhaul_lan_up == 0
        for: 10s
        labels: {severity: critical}
        annotations:
          summary: "LAN {{ $labels.lan }} at {{ $labels.instance }} is down."
          runbook: docs/alerts.md#longhaullandown

      - alert: LonghaulShedding
        expr: longhaul_peer_overload_level == 3 and longhaul_peer_up == 1
        for: 15s
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} has more for {{ $labels.peer }} than the line can carry."
          runbook: docs/alerts.md#longhaulshedding

      - alert: LonghaulMessagesDropped
        expr: >-
          sum without (outcome) (increase(longhaul_peer_messages_total{outcome=~"expired|queue_full|restart"}[1m])) >
          0
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} dropped messages for {{ $labels.peer }}."
          runbook: docs/alerts.md#longhaulmessagesdropped

      - alert: LonghaulThinned
        expr: longhaul_peer_overload_level >= 2 and longhaul_peer_up == 1
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} is sending {{ $labels.peer }} a thinner picture."
          runbook: docs/alerts.md#longhaulthinned

      - alert: LonghaulPictureIncomplete
        expr: longhaul_peer_unsent_entities > 0 and longhaul_peer_up == 1
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.peer }} has not been shown all entities of {{ $labels.instance }}."
          runbook: docs/alerts.md#longhaulpictureincomplete

      - alert: LonghaulLinkLossy
        expr: longhaul_peer_loss_ratio >= 0.1 and longhaul_peer_up == 1
        for: 1m
        labels: {severity: warning}
        annotations:
          summary: "The line from {{ $labels.instance }} to {{ $labels.peer }} loses a tenth of its datagrams, or more."
          runbook: docs/alerts.md#longhaullinklossy

      - alert: LonghaulLinkFlapping
        expr: changes(longhaul_peer_up[10m]) >= 6
        labels: {severity: warning}
        annotations:
          summary: "The link from {{ $labels.instance }} to {{ $labels.peer }} keeps dropping."
          runbook: docs/alerts.md#longhaullinkflapping

      - alert: LonghaulLineSlow
        expr: >-
          longhaul_peer_estimated_rate_bytes_per_second < 0.5 * longhaul_peer_configured_rate_bytes_per_second
          and longhaul_peer_overload_level > 0 and longhaul_peer_up == 1
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: "The line from {{ $labels.instance }} to {{ $labels.peer }} carries under half of its rate."
          runbook: docs/alerts.md#longhaullineslow

      - alert: LonghaulEventsLate
        expr: histogram_quantile(0.9, rate(longhaul_peer_latency_seconds_bucket{class="event"}[2m])) > 1
        for: 1m
        labels: {severity: warning}
        annotations:
          summary: "Events from {{ $labels.peer }} take over a second to reach {{ $labels.instance }}."
          runbook: docs/alerts.md#longhauleventslate

      - alert: LonghaulLanSilent
        expr: >-
          rate(longhaul_lan_received_datagrams_total[1m]) == 0
          and increase(longhaul_lan_received_datagrams_total[15m]) > 0 and longhaul_lan_up == 1
        for: 1m
        labels: {severity: warning}
        annotations:
          summary: "LAN {{ $labels.lan }} at {{ $labels.instance }} has fallen silent."
          runbook: docs/alerts.md#longhaullansilent

      - alert: LonghaulSimulatorFlooding
        expr: increase(longhaul_lan_received_pdus_total{outcome="flood"}[1m]) > 0
        labels: {severity: warning}
        annotations:
          summary: "A simulator on LAN {{ $labels.lan }} at {{ $labels.instance }} is over the flood limit."
          runbook: docs/alerts.md#longhaulsimulatorflooding

      - alert: LonghaulTranslationFailing
        expr: rate(longhaul_lan_translations_total{outcome!~"translated|association|no_counterpart"}[1m]) > 0.1
        for: 1m
        labels: {severity: warning}
        annotations:
          summary: "LAN {{ $labels.lan }} at {{ $labels.instance }} cannot translate some PDUs: {{ $labels.outcome }}."
          runbook: docs/alerts.md#longhaultranslationfailing

      - alert: LonghaulDuplicateEntity
        expr: longhaul_problems{kind="duplicate_entity"} > 0
        for: 30s
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} hears one entity id from two sites."
          runbook: docs/alerts.md#longhaulduplicateentity

      - alert: LonghaulLoop
        expr: longhaul_problems{kind="loop"} > 0
        for: 30s
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} hears its own traffic come back."
          runbook: docs/alerts.md#longhaulloop

      - alert: LonghaulTopology
        expr: longhaul_problems{kind="topology"} > 0
        for: 30s
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} has a peer whose place as hub or spoke could make a loop."
          runbook: docs/alerts.md#longhaultopology

      - alert: LonghaulMisconfigured
        expr: longhaul_problems{kind=~"shared_port|stale_session|idle_hub"} > 0
        for: 30s
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} has a fault in its set-up: {{ $labels.kind }}."
          runbook: docs/alerts.md#longhaulmisconfigured

      - alert: LonghaulUnrelayed
        expr: longhaul_problems{kind="unrelayed"} > 0
        for: 30s
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} has peers that do not see each other."
          runbook: docs/alerts.md#longhaulunrelayed

      - alert: LonghaulInexact
        expr: longhaul_problems{kind="inexact"} > 0
        for: 30s
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} is not getting an exact copy."
          runbook: docs/alerts.md#longhaulinexact

      - alert: LonghaulNoViewers
        expr: longhaul_problems{kind="no_viewers"} > 0
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} has an interest, and no entity to measure it from."
          runbook: docs/alerts.md#longhaulnoviewers

      - alert: LonghaulFileDiffers
        expr: longhaul_problems{kind="file_differs"} > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} has an exercise file that differs from another site's."
          runbook: docs/alerts.md#longhaulfilediffers

      - alert: LonghaulPathDown
        expr: longhaul_problems{kind="path_down"} > 0
        for: 1m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} has lost one of its paths to a peer."
          runbook: docs/alerts.md#longhaulpathdown

      - alert: LonghaulTwoHosts
        expr: longhaul_problems{kind="two_hosts"} > 0
        for: 30s
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} has found a site that runs on two hosts at once."
          runbook: docs/alerts.md#longhaultwohosts

      - alert: LonghaulKernelDrops
        expr: longhaul_problems{kind="kernel_drops"} > 0
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} lost datagrams before it could read them."
          runbook: docs/alerts.md#longhaulkerneldrops

      - alert: LonghaulRecordingFailing
        expr: longhaul_problems{kind="recording"} > 0
        for: 30s
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} is not recording a LAN in full."
          runbook: docs/alerts.md#longhaulrecordingfailing

      - alert: LonghaulReloadFailed
        expr: longhaul_problems{kind="reload_failed"} > 0
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} refused its new config."
          runbook: docs/alerts.md#longhaulreloadfailed

      - alert: LonghaulCannotSend
        expr: >-
          sum without (reason) (rate(longhaul_lan_unsent_datagrams_total[1m])) > 0
          or sum without (reason) (rate(longhaul_wan_unsent_datagrams_total[1m])) > 0
        for: 90s
        labels: {severity: warning}
        annotations:
          summary: "The kernel at {{ $labels.instance }} is refusing datagrams."
          runbook: docs/alerts.md#longhaulcannotsend

      - alert: LonghaulLagging
        expr: histogram_quantile(0.9, rate(longhaul_loop_lag_seconds_bucket[1m])) > 0.05
        for: 1m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} is running late."
          runbook: docs/alerts.md#longhaullagging

      - alert: LonghaulRestarting
        expr: changes(longhaul_process_start_time_seconds[15m]) >= 3
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} keeps restarting."
          runbook: docs/alerts.md#longhaulrestarting

      - alert: LonghaulCallerRefused
        expr: increase(longhaul_wan_refused_total{reason="refused"}[2m]) > 0
        for: 3m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} keeps refusing a caller."
          runbook: docs/alerts.md#longhaulcallerrefused

      - alert: LonghaulSiteSilent
        expr: longhaul_exercise_site_heard == 0
        for: 15s
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.member }} is cut off from {{ $labels.instance }}."
          runbook: docs/alerts.md#longhaulsitesilent

      - alert: LonghaulSiteFault
        expr: longhaul_exercise_site_problems{kind=~"lan_down|peer_down|shared_port|stale_session|idle_hub|two_hosts"} > 0
        for: 15s
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.member }} reports a fault: {{ $labels.kind }}."
          runbook: docs/alerts.md#longhaulsitefault

      - alert: LonghaulSiteWarning
        expr: longhaul_exercise_site_problems{kind!~"lan_down|peer_down|shared_port|stale_session|idle_hub|two_hosts"} > 0
        for: 1m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.member }} reports a warning: {{ $labels.kind }}."
          runbook: docs/alerts.md#longhaulsitewarning

      - alert: LonghaulSiteShedding
        expr: longhaul_exercise_link_overload_level == 3 and longhaul_exercise_link_up == 1
        for: 15s
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.from_site }} is shedding traffic for {{ $labels.to_site }}."
          runbook: docs/alerts.md#longhaulsiteshedding
