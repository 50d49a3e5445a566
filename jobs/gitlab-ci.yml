# Include from .gitlab-ci.yml. The last study that passed is the next one's baseline.
scaling:
  rules:
    - if: $CI_PIPELINE_SOURCE == "schedule"
  cache:
    key: scaling
    paths: [baseline]
  script:
    - set --
    - if [ -d baseline ]; then set -- --baseline baseline; fi
    - jobs/scaling-study.sh out "$@"
    - rm -rf baseline && cp -r out/study baseline
  allow_failure:
    exit_codes: [5] # Too noisy to decide.
  artifacts:
    when: always
    paths: [out/study, out/study.md, out/study.json]
    reports:
      junit: out/junit.xml
