openapi: 3.1.0
info: {title: windlass, version: '0.1.0'}
paths:
  /v1/workflows/{name}/instances:
    post:
      operationId: start
      parameters: [{name: name, in: path, required: true, schema: {type: string}}]
      requestBody: {content: {application/json: {schema: {}}}}
      responses: {'201': {description: Started}}
components: {schemas: {}}
