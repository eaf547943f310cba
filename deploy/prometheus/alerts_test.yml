# promtool test rules alerts_test.yml

rule_files: [alerts.yml]
evaluation_interval: 15s

tests:
  - name: LonghaulGatewayDown fires
    interval: 15s
    input_series:
      - series: 'up{instance="knox", job="longhaul"}'
        values: 1 0x19
    alert_rule_test:
      - alertname: LonghaulGatewayDown
        eval_time: 5m
        exp_alerts:
          - exp_labels: {instance: knox, job: longhaul, severity: critical}
            exp_annotations:
              summary: "knox does not answer Prometheus."
              runbook: docs/alerts.md#longhaulgatewaydown

  - name: LonghaulGatewayDown is quiet
    interval: 15s
    input_series:
      - series: 'up{instance="knox", job="longhaul"}'
        values: 1 0 1x18
      - series: 'up{instance="knox", job="node"}'
        values: 0x20
    alert_rule_test:
      - {alertname: LonghaulGatewayDown, eval_time: 15s, exp_alerts: []}
      - {alertname: LonghaulGatewayDown, eval_time: 5m, exp_alerts: []}

  - name: LonghaulLinkDown fires
    interval: 15s
    input_series:
      - series: 'longhaul_peer_up{instance="knox", peer="rucker"}'
        values: 1 0x19
    alert_rule_test:
      - alertname: LonghaulLinkDown
        eval_time: 5m
        exp_alerts:
          - exp_labels: {instance: knox, peer: rucker, severity: critical}
            exp_annotations:
              summary: "The link from knox to rucker is down."
              runbook: docs/alerts.md#longhaullinkdown

  - name: LonghaulLinkDown is quiet
    interval: 15s
    input_series:
      - series: 'longhaul_peer_up{instance="knox", peer="rucker"}'
        values: 1 0 1x18
    alert_rule_test:
      - {alertname: LonghaulLinkDown, eval_time: 15s, exp_alerts: []}
      - {alertname: LonghaulLinkDown, eval_time: 5m, exp_alerts: []}

  - name: LonghaulLanDown fires
    interval: 15s
    input_series:
      - series: 'longhaul_lan_up{instance="knox", lan="eth1"}'
        values: 1 0x19
    alert_rule_test:
      - alertname: LonghaulLanDown
        eval_time: 5m
        exp_alerts:
          - exp_labels: {instance: knox, lan: eth1, severity: critical}
            exp_annotations:
              summary: "LAN eth1 at knox is down."
              runbook: docs/alerts.md#longhaullandown

  - name: LonghaulLanDown is quiet
    interval: 15s
    input_series:
      - series: 'longhaul_lan_up{instance="knox", lan="eth1"}'
        values: 1 0 1x18
    alert_rule_test:
      - {alertname: LonghaulLanDown, eval_time: 15s, exp_alerts: []}
      - {alertname: LonghaulLanDown, eval_time: 5m, exp_alerts: []}

  - name: LonghaulShedding fires
    interval: 15s
    input_series:
      - series: 'longhaul_peer_overload_level{instance="knox", peer="rucker"}'
        values: 0x15 3x4
      - series: 'longhaul_peer_up{instance="knox", peer="rucker"}'
        values: 1x40
    alert_rule_test:
      - alertname: LonghaulShedding
        eval_time: 5m
        exp_alerts:
          - exp_labels: {instance: knox, peer: rucker, severity: critical}
            exp_annotations:
              summary: "knox has more for rucker than the line can carry."
              runbook: docs/alerts.md#longhaulshedding

  - name: LonghaulShedding is quiet
    interval: 15s
    input_series:
      - series: 'longhaul_peer_overload_level{instance="knox", peer="rucker"}'
        values: 0x15 3 1x3
      - series: 'longhaul_peer_up{instance="knox", peer="rucker"}'
        values: 1x40
    alert_rule_test:
      - {alertname: LonghaulShedding, eval_time: 4m, exp_alerts: []}
      - {alertname: LonghaulShedding, eval_time: 5m, exp_alerts: []}

  - name: LonghaulMessagesDropped fires
    interval: 15s
    input_series:
      - series: 'longhaul_peer_messages_total{instance="knox", peer="rucker", outcome="expired"}'
        values: 0x17 1+1x2
    alert_rule_test:
      - alertname: LonghaulMessagesDropped
        eval_time: 5m
        exp_alerts:
          - exp_labels: {instance: knox, peer: rucker, severity: warning}
            exp_annotations:
              summary: "knox dropped messages for rucker."
              runbook: docs/alerts.md#longhaulmessagesdropped

  - name: LonghaulMessagesDropped is quiet
    interval: 15s
    input_series:
      - series: 'longhaul_peer_messages_total{instance="knox", peer="rucker", outcome="expired"}'
        values: 5x20
      - series: 'longhaul_peer_messages_total{instance="knox", peer="rucker", outcome="delivered"}'
        values: 0+50x20
    alert_rule_test:
      - {alertname: LonghaulMessagesDropped, eval_time: 5m, exp_alerts: []}

  - name: LonghaulThinned fires
    interval: 15s
    input_series:
      - series: 'longhaul_peer_overload_level{instance="knox", peer="rucker"}'
        values: 2x20
      - series: 'longhaul_peer_up{instance="knox", peer="rucker"}'
        values: 1x40
    alert_rule_test:
      - alertname: LonghaulThinned
        eval_time: 5m
        exp_alerts:
          - exp_labels: {instance: knox, peer: rucker, severity: warning}
            exp_annotations:
              summary: "knox is sending rucker a thinner picture."
              runbook: docs/alerts.md#longhaulthinned

  - name: LonghaulThinned is quiet
    interval: 15s
    input_series:
      - series: 'longhaul_peer_overload_level{instance="knox", peer="rucker"}'
        values: 1x15 2x4
      - series: 'longhaul_peer_up{instance="knox", peer="rucker"}'
        values: 1x40
    alert_rule_test:
      - {alertname: LonghaulThinned, eval_time: 5m, exp_alerts: []}

  - name: LonghaulPictureIncomplete fires
    interval: 15s
    input_series:
      - series: 'longhaul_peer_unsent_entities{instance="knox", peer="rucker"}'
        values: 900-10x20
      - series: 'longhaul_peer_up{instance="knox", peer="rucker"}'
        values: 1x20
    alert_rule_test:
      - alertname: LonghaulPictureIncomplete
        eval_time: 5m
        exp_alerts:
          - exp_labels: {instance: knox, peer: rucker, severity: warning}
            exp_annotations:
              summary: "rucker has not been shown all entities of knox."
              runbook: docs/alerts.md#longhaulpictureincomplete

  - name: LonghaulPictureIncomplete is quiet
    interval: 15s
    input_series:
      - series: 'longhaul_peer_unsent_entities{instance="knox", peer="rucker"}'
        values: 900 500 100 0x17
      - series: 'longhaul_peer_up{instance="knox", peer="rucker"}'
        values: 1x20
    alert_rule_test:
      - {alertname: LonghaulPictureIncomplete, eval_time: 5m, exp_alerts: []}

  - name: LonghaulLinkLossy fires
    interval: 15s
    input_series:
      - series: 'longhaul_peer_loss_ratio{instance="knox", peer="rucker"}'
        values: 0.1x20
      - series: 'longhaul_peer_up{instance="knox", peer="rucker"}'
        values: 1x20
    alert_rule_test:
      - alertname: LonghaulLinkLossy
        eval_time: 5m
        exp_alerts:
          - exp_labels: {instance: knox, peer: rucker, severity: warning}
            exp_annotations:
              summary: "The line from knox to rucker loses a tenth of its datagrams, or more."
              runbook: docs/alerts.md#longhaullinklossy

  - name: LonghaulLinkLossy is quiet
    interval: 15s
    input_series:
      - series: 'longhaul_peer_loss_ratio{instance="knox", peer="rucker"}'
        values: 0.09x20
      - series: 'longhaul_peer_up{instance="knox", peer="rucker"}'
        values: 1x20
    alert_rule_test:
      - {alertname: LonghaulLinkLossy, eval_time: 5m, exp_alerts: []}

  - name: LonghaulLinkFlapping fires
    interval: 15s
    input_series:
      - series: 'longhaul_peer_up{instance="knox", peer="rucker"}'
        values: 1 0 1 0 1 0 1x14
    alert_rule_test:
      - alertname: LonghaulLinkFlapping
        eval_time: 5m
        exp_alerts:
          - exp_labels: {instance: knox, peer: rucker, severity: warning}
            exp_annotations:
              summary: "The link from knox to rucker keeps dropping."
              runbook: docs/alerts.md#longhaullinkflapping

  - name: LonghaulLinkFlapping is quiet
    interval: 15s
    input_series:
      - series: 'longhaul_peer_up{instance="knox", peer="rucker"}'
        values: 0 1 0 1x17
    alert_rule_test:
      - {alertname: LonghaulLinkFlapping, eval_time: 5m, exp_alerts: []}

  - name: LonghaulLineSlow fires
    interval: 15s
    input_series:
      - series: 'longhaul_peer_estimated_rate_bytes_per_second{instance="knox", peer="rucker"}'
        values: 3000x20
      - series: 'longhaul_peer_configured_rate_bytes_per_second{instance="knox", peer="rucker"}'
        values: 7000x20
      - series: 'longhaul_peer_overload_level{instance="knox", peer="rucker"}'
        values: 1x20
      - series: 'longhaul_peer_up{instance="knox", peer="rucker"}'
        values: 1x40
      - series: 'longhaul_peer_up{instance="knox", peer="rucker"}'
        values: 1x20
    alert_rule_test:
      - alertname: LonghaulLineSlow
        eval_time: 5m
        exp_alerts:
          - exp_labels: {instance: knox, peer: rucker, severity: warning}
            exp_annotations:
              summary: "The line from knox to rucker carries under half of its rate."
              runbook: docs/alerts.md#longhaullineslow

  - name: LonghaulLineSlow is quiet
    interval: 15s
    input_series:
      - series: 'longhaul_peer_estimated_rate_bytes_per_second{instance="knox", peer="rucker"}'
        values: 4000x20
      - series: 'longhaul_peer_configured_rate_bytes_per_second{instance="knox", peer="rucker"}'
        values: 7000x20
      - series: 'longhaul_peer_overload_level{instance="knox", peer="rucker"}'
        values: 1x20
      - series: 'longhaul_peer_up{instance="knox", peer="rucker"}'
        values: 1x40
      - series: 'longhaul_peer_up{instance="knox", peer="rucker"}'
        values: 1x20
    alert_rule_test:
      - {alertname: LonghaulLineSlow, eval_time: 5m, exp_alerts: []}

  - name: LonghaulEventsLate fires
    interval: 15s
    input_series:
      - series: 'longhaul_peer_latency_seconds_bucket{instance="knox", peer="rucker", class="event", le="1.0"}'
        values: 0+80x20
      - series: 'longhaul_peer_latency_seconds_bucket{instance="knox", peer="rucker", class="event", le="2.5"}'
        values: 0+100x20
      - series: 'longhaul_peer_latency_seconds_bucket{instance="knox", peer="rucker", class="event", le="+Inf"}'
        values: 0+100x20
    alert_rule_test:
      - alertname: LonghaulEventsLate
        eval_time: 5m
        exp_alerts:
          - exp_labels: {instance: knox, peer: rucker, class: event, severity: warning}
            exp_annotations:
              summary: "Events from rucker take over a second to reach knox."
              runbook: docs/alerts.md#longhauleventslate

  - name: LonghaulEventsLate is quiet
    interval: 15s
    input_series:
      - series: 'longhaul_peer_latency_seconds_bucket{instance="knox", peer="rucker", class="event", le="1.0"}'
        values: 0+95x20
      - series: 'longhaul_peer_latency_seconds_bucket{instance="knox", peer="rucker", class="event", le="2.5"}'
        values: 0+100x20
      - series: 'longhaul_peer_latency_seconds_bucket{instance="knox", peer="rucker", class="event", le="+Inf"}'
        values: 0+100x20
    alert_rule_test:
      - {alertname: LonghaulEventsLate, eval_time: 5m, exp_alerts: []}

  - name: LonghaulLanSilent fires
    interval: 15s
    input_series:
      - series: 'longhaul_lan_received_datagrams_total{instance="knox", lan="eth1"}'
        values: 0+100x4 400x15
      - series: 'longhaul_lan_up{instance="knox", lan="eth1"}'
        values: 1x20
    alert_rule_test:
      - alertname: LonghaulLanSilent
        eval_time: 5m
        exp_alerts:
          - exp_labels: {instance: knox, lan: eth1, severity: warning}
            exp_annotations:
              summary: "LAN eth1 at knox has fallen silent."
              runbook: docs/alerts.md#longhaullansilent

  - name: LonghaulLanSilent is quiet
    interval: 15s
    input_series:
      - series: 'longhaul_lan_received_datagrams_total{instance="knox", lan="eth1"}'
        values: 0x20
      - series: 'longhaul_lan_up{instance="knox", lan="eth1"}'
        values: 1x20
    alert_rule_test:
      - {alertname: LonghaulLanSilent, eval_time: 5m, exp_alerts: []}

  - name: LonghaulSimulatorFlooding fires
    interval: 15s
    input_series:
      - series: 'longhaul_lan_received_pdus_total{instance="knox", lan="eth1", outcome="flood"}'
        values: 0+500x20
    alert_rule_test:
      - alertname: LonghaulSimulatorFlooding
        eval_time: 5m
        exp_alerts:
          - exp_labels: {instance: knox, lan: eth1, outcome: flood, severity: warning}
            exp_annotations:
              summary: "A simulator on LAN eth1 at knox is over the flood limit."
              runbook: docs/alerts.md#longhaulsimulatorflooding

  - name: LonghaulSimulatorFlooding is quiet
    interval: 15s
    input_series:
      - series: 'longhaul_lan_received_pdus_total{instance="knox", lan="eth1", outcome="flood"}'
        values: 500x20
    alert_rule_test:
      - {alertname: LonghaulSimulatorFlooding, eval_time: 5m, exp_alerts: []}

  - name: LonghaulTranslationFailing fires
    interval: 15s
    input_series:
      - series: 'longhaul_lan_translations_total{instance="knox", lan="eth1", outcome="outside"}'
        values: 0+50x20
    alert_rule_test:
      - alertname: LonghaulTranslationFailing
        eval_time: 5m
        exp_alerts:
          - exp_labels: {instance: knox, lan: eth1, outcome: outside, severity: warning}
            exp_annotations:
              summary: "LAN eth1 at knox cannot translate some PDUs: outside."
              runbook: docs/alerts.md#longhaultranslationfailing

  - name: LonghaulTranslationFailing is quiet
    interval: 15s
    input_series:
      - series: 'longhaul_lan_translations_total{instance="knox", lan="eth1", outcome="no_counterpart"}'
        values: 0+50x20
    alert_rule_test:
      - {alertname: LonghaulTranslationFailing, eval_time: 5m, exp_alerts: []}

  - name: LonghaulDuplicateEntity fires
    interval: 15s
    input_series:
      - series: 'longhaul_problems{instance="knox", kind="duplicate_entity"}'
        values: 1x20
    alert_rule_test:
      - alertname: LonghaulDuplicateEntity
        eval_time: 5m
        exp_alerts:
          - exp_labels: {instance: knox, kind: duplicate_entity, severity: warning}
            exp_annotations:
              summary: "knox hears one entity id from two sites."
              runbook: docs/alerts.md#longhaulduplicateentity

  - name: LonghaulDuplicateEntity is quiet
    interval: 15s
    input_series:
      - series: 'longhaul_problems{instance="knox", kind="duplicate_entity"}'
        values: 1 0x19
    alert_rule_test:
      - {alertname: LonghaulDuplicateEntity, eval_time: 15s, exp_alerts: []}
      - {alertname: LonghaulDuplicateEntity, eval_time: 5m, exp_alerts: []}

  - name: LonghaulLoop fires
    interval: 15s
    input_series:
      - series: 'longhaul_problems{instance="knox", kind="loop"}'
        values: 1x20
    alert_rule_test:
      - alertname: LonghaulLoop
        eval_time: 5m
        exp_alerts:
          - exp_labels: {instance: knox, kind: loop, severity: warning}
            exp_annotations:
              summary: "knox hears its own traffic come back."
              runbook: docs/alerts.md#longhaulloop

  - name: LonghaulLoop is quiet
    interval: 15s
    input_series:
      - series: 'longhaul_problems{instance="knox", kind="loop"}'
        values: 1 0x19
    alert_rule_test:
      - {alertname: LonghaulLoop, eval_time: 15s, exp_alerts: []}
      - {alertname: LonghaulLoop, eval_time: 5m, exp_alerts: []}

  - name: LonghaulTopology fires
    interval: 15s
    input_series:
      - series: 'longhaul_problems{instance="knox", kind="topology"}'
        values: 1x20
    alert_rule_test:
      - alertname: LonghaulTopology
        eval_time: 5m
        exp_alerts:
          - exp_labels: {instance: knox, kind: topology, severity: warning}
            exp_annotations:
              summary: "knox has a peer whose place as hub or spoke could make a loop."
              runbook: docs/alerts.md#longhaultopology

  - name: LonghaulTopology is quiet
    interval: 15s
    input_series:
      - series: 'longhaul_problems{instance="knox", kind="topology"}'
        values: 1 0x19
    alert_rule_test:
      - {alertname: LonghaulTopology, eval_time: 15s, exp_alerts: []}
      - {alertname: LonghaulTopology, eval_time: 5m, exp_alerts: []}

  - name: LonghaulMisconfigured fires
    interval: 15s
    input_series:
      - series: 'longhaul_problems{instance="knox", kind="shared_port"}'
        values: 1x20
    alert_rule_test:
      - alertname: LonghaulMisconfigured
        eval_time: 5m
        exp_alerts:
          - exp_labels: {instance: knox, kind: shared_port, severity: critical}
            exp_annotations:
              summary: "knox has a fault in its set-up: shared_port."
              runbook: docs/alerts.md#longhaulmisconfigured

  - name: LonghaulMisconfigured is quiet
    interval: 15s
    input_series:
      - series: 'longhaul_problems{instance="knox", kind="shared_port"}'
        values: 1 0x19
    alert_rule_test:
      - {alertname: LonghaulMisconfigured, eval_time: 15s, exp_alerts: []}
      - {alertname: LonghaulMisconfigured, eval_time: 5m, exp_alerts: []}

  - name: LonghaulUnrelayed fires
    interval: 15s
    input_series:
      - series: 'longhaul_problems{instance="knox", kind="unrelayed"}'
        values: 1x20
    alert_rule_test:
      - alertname: LonghaulUnrelayed
        eval_time: 5m
        exp_alerts:
          - exp_labels: {instance: knox, kind: unrelayed, severity: warning}
            exp_annotations:
              summary: "knox has peers that do not see each other."
              runbook: docs/alerts.md#longhaulunrelayed

  - name: LonghaulUnrelayed is quiet
    interval: 15s
    input_series:
      - series: 'longhaul_problems{instance="knox", kind="unrelayed"}'
        values: 1 0x19
    alert_rule_test:
      - {alertname: LonghaulUnrelayed, eval_time: 15s, exp_alerts: []}
      - {alertname: LonghaulUnrelayed, eval_time: 5m, exp_alerts: []}

  - name: LonghaulInexact fires
    interval: 15s
    input_series:
      - series: 'longhaul_problems{instance="knox", kind="inexact"}'
        values: 1x20
    alert_rule_test:
      - alertname: LonghaulInexact
        eval_time: 5m
        exp_alerts:
          - exp_labels: {instance: knox, kind: inexact, severity: warning}
            exp_annotations:
              summary: "knox is not getting an exact copy."
              runbook: docs/alerts.md#longhaulinexact

  - name: LonghaulInexact is quiet
    interval: 15s
    input_series:
      - series: 'longhaul_problems{instance="knox", kind="inexact"}'
        values: 1 0x19
    alert_rule_test:
      - {alertname: LonghaulInexact, eval_time: 15s, exp_alerts: []}
      - {alertname: LonghaulInexact, eval_time: 5m, exp_alerts: []}

  - name: LonghaulNoViewers fires
    interval: 15s
    input_series:
      - series: 'longhaul_problems{instance="knox", kind="no_viewers"}'
        values: 1x20
    alert_rule_test:
      - alertname: LonghaulNoViewers
        eval_time: 5m
        exp_alerts:
          - exp_labels: {instance: knox, kind: no_viewers, severity: warning}
            exp_annotations:
              summary: "knox has an interest, and no entity to measure it from."
              runbook: docs/alerts.md#longhaulnoviewers

  - name: LonghaulNoViewers is quiet
    interval: 15s
    input_series:
      - series: 'longhaul_problems{instance="knox", kind="no_viewers"}'
        values: 1 0x19
    alert_rule_test:
      - {alertname: LonghaulNoViewers, eval_time: 15s, exp_alerts: []}
      - {alertname: LonghaulNoViewers, eval_time: 5m, exp_alerts: []}

  - name: LonghaulFileDiffers fires
    interval: 15s
    input_series:
      - series: 'longhaul_problems{instance="knox", kind="file_differs"}'
        values: 1x20
    alert_rule_test:
      - alertname: LonghaulFileDiffers
        eval_time: 5m
        exp_alerts:
          - exp_labels: {instance: knox, kind: file_differs, severity: warning}
            exp_annotations:
              summary: "knox has an exercise file that differs from another site's."
              runbook: docs/alerts.md#longhaulfilediffers

  - name: LonghaulFileDiffers is quiet
    interval: 15s
    input_series:
      - series: 'longhaul_problems{instance="knox", kind="file_differs"}'
        values: 1 0x19
    alert_rule_test:
      - {alertname: LonghaulFileDiffers, eval_time: 5m, exp_alerts: []}

  - name: LonghaulPathDown fires
    interval: 15s
    input_series:
      - series: 'longhaul_problems{instance="knox", kind="path_down"}'
        values: 1x20
    alert_rule_test:
      - alertname: LonghaulPathDown
        eval_time: 5m
        exp_alerts:
          - exp_labels: {instance: knox, kind: path_down, severity: warning}
            exp_annotations:
              summary: "knox has lost one of its paths to a peer."
              runbook: docs/alerts.md#longhaulpathdown

  - name: LonghaulPathDown is quiet
    interval: 15s
    input_series:
      - series: 'longhaul_problems{instance="knox", kind="path_down"}'
        values: 1 0x19
    alert_rule_test:
      - {alertname: LonghaulPathDown, eval_time: 5m, exp_alerts: []}

  - name: LonghaulTwoHosts fires
    interval: 15s
    input_series:
      - series: 'longhaul_problems{instance="knox", kind="two_hosts"}'
        values: 1x20
    alert_rule_test:
      - alertname: LonghaulTwoHosts
        eval_time: 5m
        exp_alerts:
          - exp_labels: {instance: knox, kind: two_hosts, severity: critical}
            exp_annotations:
              summary: "knox has found a site that runs on two hosts at once."
              runbook: docs/alerts.md#longhaultwohosts

  - name: LonghaulTwoHosts is quiet
    interval: 15s
    input_series:
      - series: 'longhaul_problems{instance="knox", kind="two_hosts"}'
        values: 1 0x19
    alert_rule_test:
      - {alertname: LonghaulTwoHosts, eval_time: 5m, exp_alerts: []}

  - name: LonghaulKernelDrops fires
    interval: 15s
    input_series:
      - series: 'longhaul_problems{instance="knox", kind="kernel_drops"}'
        values: 1x20
    alert_rule_test:
      - alertname: LonghaulKernelDrops
        eval_time: 5m
        exp_alerts:
          - exp_labels: {instance: knox, kind: kernel_drops, severity: warning}
            exp_annotations:
              summary: "knox lost datagrams before it could read them."
              runbook: docs/alerts.md#longhaulkerneldrops

  - name: LonghaulKernelDrops is quiet
    interval: 15s
    input_series:
      - series: 'longhaul_problems{instance="knox", kind="kernel_drops"}'
        values: 1 0x19
    alert_rule_test:
      - {alertname: LonghaulKernelDrops, eval_time: 15s, exp_alerts: []}
      - {alertname: LonghaulKernelDrops, eval_time: 5m, exp_alerts: []}

  - name: LonghaulRecordingFailing fires
    interval: 15s
    input_series:
      - series: 'longhaul_problems{instance="knox", kind="recording"}'
        values: 1x20
    alert_rule_test:
      - alertname: LonghaulRecordingFailing
        eval_time: 5m
        exp_alerts:
          - exp_labels: {instance: knox, kind: recording, severity: warning}
            exp_annotations:
              summary: "knox is not recording a LAN in full."
              runbook: docs/alerts.md#longhaulrecordingfailing

  - name: LonghaulRecordingFailing is quiet
    interval: 15s
    input_series:
      - series: 'longhaul_problems{instance="knox", kind="recording"}'
        values: 1 0x19
    alert_rule_test:
      - {alertname: LonghaulRecordingFailing, eval_time: 15s, exp_alerts: []}
      - {alertname: LonghaulRecordingFailing, eval_time: 5m, exp_alerts: []}

  - name: LonghaulReloadFailed fires
    interval: 15s
    input_series:
      - series: 'longhaul_problems{instance="knox", kind="reload_failed"}'
        values: 1x20
    alert_rule_test:
      - alertname: LonghaulReloadFailed
        eval_time: 5m
        exp_alerts:
          - exp_labels: {instance: knox, kind: reload_failed, severity: warning}
            exp_annotations:
              summary: "knox refused its new config."
              runbook: docs/alerts.md#longhaulreloadfailed

  - name: LonghaulReloadFailed is quiet
    interval: 15s
    input_series:
      - series: 'longhaul_problems{instance="knox", kind="reload_failed"}'
        values: 1 0x19
    alert_rule_test:
      - {alertname: LonghaulReloadFailed, eval_time: 15s, exp_alerts: []}
      - {alertname: LonghaulReloadFailed, eval_time: 5m, exp_alerts: []}

  - name: LonghaulCannotSend fires
    interval: 15s
    input_series:
      - series: 'longhaul_wan_unsent_datagrams_total{instance="knox", reason="forbidden"}'
        values: 0+5x20
    alert_rule_test:
      - alertname: LonghaulCannotSend
        eval_time: 5m
        exp_alerts:
          - exp_labels: {instance: knox, severity: warning}
            exp_annotations:
              summary: "The kernel at knox is refusing datagrams."
              runbook: docs/alerts.md#longhaulcannotsend

  - name: LonghaulCannotSend is quiet
    interval: 15s
    input_series:
      - series: 'longhaul_wan_unsent_datagrams_total{instance="knox", reason="forbidden"}'
        values: 0 5x19
    alert_rule_test:
      - {alertname: LonghaulCannotSend, eval_time: 5m, exp_alerts: []}

  - name: LonghaulLagging fires
    interval: 15s
    input_series:
      - series: 'longhaul_loop_lag_seconds_bucket{instance="knox", le="0.05"}'
        values: 0+80x20
      - series: 'longhaul_loop_lag_seconds_bucket{instance="knox", le="0.1"}'
        values: 0+100x20
      - series: 'longhaul_loop_lag_seconds_bucket{instance="knox", le="+Inf"}'
        values: 0+100x20
    alert_rule_test:
      - alertname: LonghaulLagging
        eval_time: 5m
        exp_alerts:
          - exp_labels: {instance: knox, severity: warning}
            exp_annotations:
              summary: "knox is running late."
              runbook: docs/alerts.md#longhaullagging

  - name: LonghaulLagging is quiet
    interval: 15s
    input_series:
      - series: 'longhaul_loop_lag_seconds_bucket{instance="knox", le="0.05"}'
        values: 0+95x20
      - series: 'longhaul_loop_lag_seconds_bucket{instance="knox", le="0.1"}'
        values: 0+100x20
      - series: 'longhaul_loop_lag_seconds_bucket{instance="knox", le="+Inf"}'
        values: 0+100x20
    alert_rule_test:
      - {alertname: LonghaulLagging, eval_time: 5m, exp_alerts: []}

  - name: LonghaulRestarting fires
    interval: 15s
    input_series:
      - series: 'longhaul_process_start_time_seconds{instance="knox"}'
        values: 1 2 3 4x17
    alert_rule_test:
      - alertname: LonghaulRestarting
        eval_time: 5m
        exp_alerts:
          - exp_labels: {instance: knox, severity: warning}
            exp_annotations:
              summary: "knox keeps restarting."
              runbook: docs/alerts.md#longhaulrestarting

  - name: LonghaulRestarting is quiet
    interval: 15s
    input_series:
      - series: 'longhaul_process_start_time_seconds{instance="knox"}'
        values: 1 2x19
    alert_rule_test:
      - {alertname: LonghaulRestarting, eval_time: 5m, exp_alerts: []}

  - name: LonghaulCallerRefused fires
    interval: 15s
    input_series:
      - series: 'longhaul_wan_refused_total{instance="knox", reason="refused"}'
        values: 0+1x20
    alert_rule_test:
      - alertname: LonghaulCallerRefused
        eval_time: 5m
        exp_alerts:
          - exp_labels: {instance: knox, reason: refused, severity: warning}
            exp_annotations:
              summary: "knox keeps refusing a caller."
              runbook: docs/alerts.md#longhaulcallerrefused

  - name: LonghaulCallerRefused is quiet
    interval: 15s
    input_series:
      - series: 'longhaul_wan_refused_total{instance="knox", reason="refused"}'
        values: 0 1x19
    alert_rule_test:
      - {alertname: LonghaulCallerRefused, eval_time: 5m, exp_alerts: []}

  - name: A dead peer raises no overload alert
    interval: 15s
    input_series:
      - series: 'longhaul_peer_overload_level{instance="knox", peer="rucker"}'
        values: 3x20
      - series: 'longhaul_peer_up{instance="knox", peer="rucker"}'
        values: 0x20
    alert_rule_test:
      - {alertname: LonghaulShedding, eval_time: 5m, exp_alerts: []}
      - {alertname: LonghaulThinned, eval_time: 5m, exp_alerts: []}

  - name: LonghaulSiteSilent fires
    interval: 15s
    input_series:
      - series: 'longhaul_exercise_site_heard{instance="knox", member="field"}'
        values: 0x20
    alert_rule_test:
      - alertname: LonghaulSiteSilent
        eval_time: 2m
        exp_alerts:
          - exp_labels: {severity: critical, instance: knox, member: field}
            exp_annotations:
              summary: "field is cut off from knox."
              runbook: docs/alerts.md#longhaulsitesilent

  - name: LonghaulSiteSilent is quiet
    interval: 15s
    input_series:
      - series: 'longhaul_exercise_site_heard{instance="knox", member="field"}'
        values: 1 0 1x18
    alert_rule_test:
      - {alertname: LonghaulSiteSilent, eval_time: 2m, exp_alerts: []}

  - name: LonghaulSiteFault fires
    interval: 15s
    input_series:
      - series: 'longhaul_exercise_site_problems{instance="knox", member="field", kind="lan_down"}'
        values: 1x20
    alert_rule_test:
      - alertname: LonghaulSiteFault
        eval_time: 2m
        exp_alerts:
          - exp_labels: {severity: critical, instance: knox, member: field, kind: lan_down}
            exp_annotations:
              summary: "field reports a fault: lan_down."
              runbook: docs/alerts.md#longhaulsitefault

  - name: LonghaulSiteFault is quiet
    interval: 15s
    input_series:
      - series: 'longhaul_exercise_site_problems{instance="knox", member="field", kind="lan_down"}'
        values: 1 stale
    alert_rule_test:
      - {alertname: LonghaulSiteFault, eval_time: 2m, exp_alerts: []}

  - name: LonghaulSiteWarning fires
    interval: 15s
    input_series:
      - series: 'longhaul_exercise_site_problems{instance="knox", member="field", kind="loss"}'
        values: 1x20
    alert_rule_test:
      - alertname: LonghaulSiteWarning
        eval_time: 2m
        exp_alerts:
          - exp_labels: {severity: warning, instance: knox, member: field, kind: loss}
            exp_annotations:
              summary: "field reports a warning: loss."
              runbook: docs/alerts.md#longhaulsitewarning

  - name: LonghaulSiteWarning is quiet
    interval: 15s
    input_series:
      - series: 'longhaul_exercise_site_problems{instance="knox", member="field", kind="loss"}'
        values: 1 1 stale
    alert_rule_test:
      - {alertname: LonghaulSiteWarning, eval_time: 2m, exp_alerts: []}

  - name: LonghaulSiteShedding fires
    interval: 15s
    input_series:
      - series: 'longhaul_exercise_link_overload_level{instance="knox", from_site="hub", to_site="field"}'
        values: 3x20
      - series: 'longhaul_exercise_link_up{instance="knox", from_site="hub", to_site="field"}'
        values: 1x20
    alert_rule_test:
      - alertname: LonghaulSiteShedding
        eval_time: 2m
        exp_alerts:
          - exp_labels: {severity: critical, instance: knox, from_site: hub, to_site: field}
            exp_annotations:
              summary: "hub is shedding traffic for field."
              runbook: docs/alerts.md#longhaulsiteshedding

  - name: LonghaulSiteShedding is quiet
    interval: 15s
    input_series:
      - series: 'longhaul_exercise_link_overload_level{instance="knox", from_site="hub", to_site="field"}'
        values: 2x20
      - series: 'longhaul_exercise_link_up{instance="knox", from_site="hub", to_site="field"}'
        values: 1x20
    alert_rule_test:
      - {alertname: LonghaulSiteShedding, eval_time: 2m, exp_alerts: []}
