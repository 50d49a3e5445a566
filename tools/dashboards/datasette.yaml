# datasette history.db --metadata tools/dashboards/datasette.yaml
title: rankfold history
databases:
  history:
    queries:
      runs:
        title: Runs, newest first
        sql: |-
          SELECT run_id, name, found_ranks, complete, step_us / 1000 AS step_ms, slowdown FROM run ORDER BY created DESC
      findings:
        title: Findings of a run
        sql: |-
          SELECT kind, cost_us / 1000 AS cost_ms, evidence FROM finding WHERE run_id = :run ORDER BY id
      slowest_ranks:
        title: The ranks of a run that compute longest
        sql: |-
          SELECT rank_id, host, device_id, compute_ms
          FROM (SELECT rank_id, avg(compute_us) / 1000 AS compute_ms FROM rank_step WHERE run_id = :run
                GROUP BY 1 ORDER BY 2 DESC LIMIT 50)
          JOIN rank USING (rank_id) WHERE run_id = :run ORDER BY compute_ms DESC
      slowest_links:
        title: The slowest links of a run
        sql: |-
          SELECT src_rank, dst_rank, transport, bandwidth_gb_per_s FROM link
          WHERE run_id = :run AND src_rank != dst_rank AND size_bytes > 1e6 AND time_us > 0 ORDER BY 4 LIMIT 50
      step_against_baseline:
        title: Where a step goes, in a run and in its baseline
        sql: |-
          SELECT iif(run_id = :run, 'run', 'baseline') AS side, avg(step_us) / 1000 AS step_ms,
            avg(compute_us) / 1000 AS compute_ms, avg(communication_us) / 1000 AS communication_ms, avg(idle_us) / 1000 AS idle_ms
          FROM step WHERE run_id IN (:run, :baseline) GROUP BY 1 ORDER BY 1 DESC
      recurring_hosts:
        title: Hosts that lead a finding, over all runs
        sql: |-
          SELECT host, kind, count(DISTINCT finding.run_id) AS runs FROM finding
          JOIN rank ON rank.run_id = finding.run_id AND rank_id = first_rank
          WHERE kind != 'stage_imbalance' GROUP BY 1, 2 ORDER BY 3 DESC
