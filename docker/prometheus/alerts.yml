# docs/operations.md says what to do about each alert. tests/docker/test_alerts.py tests them.
groups:
  - name: service
    rules:
      - alert: ServiceDown
        expr: up{job="transalpha"} == 0 or absent(up{job="transalpha"})
        for: 1m
        labels: { severity: critical }
        annotations:
          summary: Prometheus cannot read the service, so every other alert is blind.

      - alert: StoreDown
        expr: transalpha_store_up == 0
        for: 30s
        labels: { severity: critical }
        annotations:
          summary: The store does not answer. No bar is taken and no ranking is served.

      - alert: NotReady
        expr: transalpha_ready == 0 and transalpha_store_up == 1
        for: 2m
        labels: { severity: critical }
        annotations:
          summary: The service is not ready. GET /readyz says why.

      - alert: ModelDown
        expr: transalpha_model_up == 0
        for: 2m
        labels: { severity: warning }
        annotations:
          summary: Model {{ $labels.model }} cannot run.

      # Bars are too few for a quantile, so this counts them. increase() makes one bar a little over 1.
      - alert: SlowBars
        expr: >
          increase(transalpha_stage_seconds_count{stage="total"}[1h])
          - ignoring (le) increase(transalpha_stage_seconds_bucket{stage="total", le="0.5"}[1h]) > 1.5
        for: 1m
        labels: { severity: warning }
        annotations:
          summary: Two or more bars of the last hour took over 500 ms.

      - alert: CalendarRunningOut
        expr: transalpha_calendar_left_seconds / 86400 < 30
        labels: { severity: warning }
        annotations:
          summary: Holidays are known for only {{ $value }} more days.

  - name: feed
    rules:
      - alert: MissedBar
        expr: transalpha_bar_overdue_seconds > 120 and transalpha_trading == 1
        labels: { severity: critical }
        annotations:
          summary: A bar closed over two minutes ago and has not come, so the ranking is stale.

      - alert: RankingWithheld
        expr: >
          transalpha_ranking_status{status="withheld"} == 1
          and on (job, instance) transalpha_trading == 1
        labels: { severity: critical }
        annotations:
          summary: Model {{ $labels.model }} gives no ranking, as the feed looks broken.

      - alert: RankingWarming
        expr: >
          transalpha_ranking_status{status="warming"} == 1
          and on (job, instance) transalpha_trading == 1
        for: 2m
        labels: { severity: critical }
        annotations:
          summary: Model {{ $labels.model }} gives no ranking, as its window lacks bars.

      # Against the past, since a stock that stays away stops being listed as excluded.
      - alert: CoverageDrop
        expr: (transalpha_stocks_ranked > 0) < 0.9 * max_over_time(transalpha_stocks_ranked[7d])
        labels: { severity: warning }
        annotations:
          summary: Model {{ $labels.model }} ranks {{ $value }} stocks, over a tenth fewer than in the last week.

  - name: model
    rules:
      - alert: IcDecay
        expr: >
          transalpha_live_ic_mean < 0.25 * clamp_min(transalpha_validation_ic, 0)
          and transalpha_live_ic_bars >= 24
        labels: { severity: warning }
        annotations:
          summary: The live IC of model {{ $labels.model }} is under a quarter of its validation figure.

      - alert: FactorDrift
        expr: count without (factor) (abs(transalpha_factor_drift) > 3 or transalpha_factor_spread > 5)
        labels: { severity: warning }
        annotations:
          summary: "Factors of model {{ $labels.model }} that are far from their training data: {{ $value }}."
