document: {dsl: '1.0.3', namespace: test, name: patient, version: '1.0.0'}
do:
  - insist:
      try: [fail: {call: probe.fail}]
      catch: {retry: {delay: PT1H}}
