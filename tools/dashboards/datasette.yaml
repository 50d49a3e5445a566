# datasette history.db --metadata tools/dashboards/datasette.yaml --plugins-dir tools/dashboards/plugins
title: rankfold history
databases:
  history:
    queries:
      runs:
        title: Runs, newest first
        sql: |-
          SELECT captured,
            (SELECT value FROM label WHERE label.run_id = run.run_id AND key = 'commit') AS "commit",
            (SELECT value FROM label WHERE label.run_id = run.run_id AND key = 'branch') AS branch,
            (SELECT group_concat(key || '=' || value, ' ') FROM label
             WHERE label.run_id = run.run_id AND key NOT IN ('commit', 'branch')) AS other_labels,
            found_ranks, complete, round(step_us / 1000, 2) AS step_ms, round(slowdown, 2) AS slowdown, run_id, name
          FROM run ORDER BY captured DESC, merged DESC, rowid DESC
      findings:
        title: Findings of a run
        sql: |-
          SELECT kind, round(cost_us / 1000, 2) AS cost_ms, evidence, advice FROM finding WHERE run_id = :run ORDER BY id
      bottlenecks:
        title: Bottlenecks of a run
        sql: |-
          SELECT cause, round(cost_us / 1000, 2) AS cost_ms, evidence, advice FROM bottleneck WHERE run_id = :run ORDER BY id
      budget_against_baseline:
        title: The budget of a step, in a run and in its baseline
        sql: |-
          SELECT cause,
            round(sum(time_us * (run_id = :run)) / (SELECT steps FROM run WHERE run_id = :run) / 1000, 2) AS run_ms,
            round(sum(time_us * (run_id = :baseline)) / (SELECT steps FROM run WHERE run_id = :baseline) / 1000, 2) AS baseline_ms
          FROM budget WHERE run_id IN (:run, :baseline) GROUP BY 1 ORDER BY 2 DESC
      slowest_ranks:
        title: The ranks of a run that compute longest
        sql: |-
          SELECT rank_id, host, device_id, compute_ms
          FROM (SELECT rank_id, round(avg(compute_us) / 1000, 2) AS compute_ms FROM rank_step WHERE run_id = :run
                GROUP BY 1 ORDER BY 2 DESC LIMIT 50)
          JOIN rank USING (rank_id) WHERE run_id = :run ORDER BY compute_ms DESC
      slowest_links:
        title: The slowest links of a run
        sql: |-
          SELECT src_rank, dst_rank, transport, round(bandwidth_gb_per_s, 2) AS bandwidth_gb_per_s FROM link
          WHERE run_id = :run AND src_rank != dst_rank AND size_bytes > 1e6 AND time_us > 0 ORDER BY 4 LIMIT 50
      step_against_baseline:
        title: Where a step goes, in a run and in its baseline
        sql: |-
          SELECT iif(run_id = :run, 'run', 'baseline') AS side, round(avg(step_us) / 1000, 2) AS step_ms,
            round(avg(compute_us) / 1000, 2) AS compute_ms,
            round(avg(communication_us) / 1000, 2) AS communication_ms, round(avg(idle_us) / 1000, 2) AS idle_ms
          FROM step WHERE run_id IN (:run, :baseline) GROUP BY 1 ORDER BY 1 DESC
      recurring_hosts:
        title: Hosts that lead a finding, over all runs
        sql: |-
          SELECT host, kind, count(DISTINCT finding.run_id) AS runs FROM finding
          JOIN rank ON rank.run_id = finding.run_id AND rank_id = first_rank
          WHERE kind != 'stage_imbalance' GROUP BY 1, 2 ORDER BY 3 DESC
