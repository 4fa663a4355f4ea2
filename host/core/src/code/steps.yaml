# The tasks of every workflow in code. Only `main` is reached in turn: the body opens one of the others for each step,
# with its command as `$step`.
- main: {call: $main, then: exit}
- activity:
    call: $activity
    metadata: &undone {compensate: [{undo: {call: $undo}}]}
- block: {call: $block, metadata: *undone}
- compensation: {set: ., metadata: *undone}
- save: {call: persistencePoint}
- sleep: {wait: {milliseconds: '${ . * 1000 | round }'}}
- emit:
    emit: {event: {with: {type: '${ $step.name }', data: '${ . }', subject: '${ $step.subject }'}}}
    output: {as: .id}
- reply: {call: reply}
- callback: {call: callback}
- listen:
    listen:
      read: envelope
      to:
        one:
          with: {data: '${ $step.where // true }'}
          correlate:
            type: {from: .type | ., expect: '${ $step.name }'}
    output: {as: '.[0]'}
- listenForSubject:
    listen:
      read: envelope
      to:
        one:
          with: {data: '${ $step.where // true }'}
          correlate:
            type: {from: .type | ., expect: '${ $step.name }'}
            subject: {from: .subject, expect: '${ $step.subject }'}
    output: {as: '.[0]'}
- child:
    run:
      workflow: &child
        namespace: '${ $step.name | if contains(".") then split(".")[0] | split("_") | join("-") else $workflow.definition.document.namespace end }'
        name: '${ $step.name | split(".") | last | split("_") | join("-") }'
        version: '${ $step.version // "latest" }'
    metadata: *undone
- spawn:
    run: {await: false, workflow: *child}
    output: {as: $task.child}
- http:
    call: http
    with: &request
      method: '${ .method }'
      endpoint: '${ .url }'
      query: '${ .query // {} }'
      body: '${ .body }'
      headers: '${ .headers // {} }'
      output: response
    metadata: *undone
- httpWithSecrets:
    call: http
    with:
      <<: *request
      headers: '${ (.headers // {}) + (.secretHeaders | map_values((.prefix // "") + ($secrets[.secret] // error))) }'
    metadata: *undone
- retry:
    try: [{attempt: {set: .}}]
    catch:
      retry: &policy
        delay: {milliseconds: '${ ($step.retry.delay // 1) * 1000 | round }'}
        jitter: {from: PT0S, to: {milliseconds: '${ ($step.retry.jitter // 0) * 1000 | round }'}}
        limit:
          attempt: {count: '${ $step.retry.count // 4294967295 }'}
          duration: {milliseconds: '${ ($step.retry.duration // 3e9) * 1000 | round }'}
- retryExponentially:
    try: [{attempt: {set: .}}]
    catch:
      retry:
        <<: *policy
        backoff: {exponential: {max: {milliseconds: '${ ($step.retry.maxDelay // 3e9) * 1000 | round }'}}}
