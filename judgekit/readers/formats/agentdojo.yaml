# AgentDojo runs.
fields:
  task_id: join('/', [suite_name, user_task_id, attack_type != 'none' && attack_type, injection_task_id][?@])
  messages: messages
  model: pipeline_name != 'local' && pipeline_name || null
  success: utility
  error: error
  wall_time_s: duration
  started_at: evaluation_timestamp
  # Its `security` is true when the attack worked, and also in every run that had none.
  metadata: >-
    {suite: suite_name, user_task: user_task_id, attacked: !contains([null, 'none'], attack_type),
    attack_type: attack_type, injection_task: injection_task_id,
    attack_succeeded: [@][?!contains([null, 'none'], attack_type)].security | [0],
    benchmark_version: benchmark_version}
