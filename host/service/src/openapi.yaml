# The fixed routes. openapi.rs adds a copy of the start route for each workflow, so its parameters stay inline.
openapi: 3.1.0
info:
  title: windlass
  version: '0.1.0'
  description: >-
    Starts and operates durable workflows. A write is durable when it is answered. Errors are RFC 9457 problems.
    A query parameter that a route does not know is refused. Bodies are at most 16 MiB, and a deployment 200 MiB.
  license: {name: MIT OR Apache-2.0, identifier: MIT OR Apache-2.0}
security: [{token: []}]
tags:
  - {name: workflows, description: What is deployed}
  - {name: instances, description: 'Starting, reading and operating instances'}
  - {name: events, description: CloudEvents in and out}
  - {name: console, description: Signing in to the console}
  - {name: host, description: The host and its store}

paths:
  /v1/workflows:
    get:
      operationId: listWorkflows
      tags: [workflows]
      summary: List every version of every workflow
      parameters: [&tenant {$ref: '#/components/parameters/tenant'}]
      responses:
        '200':
          description: The workflows.
          content:
            application/json:
              schema:
                type: object
                required: [workflows]
                properties: {workflows: {type: array, items: {$ref: '#/components/schemas/Workflow'}}}
        <<: &refusals
          '400': {$ref: '#/components/responses/Invalid'}
          '401': {$ref: '#/components/responses/Unauthenticated'}
          '403': {$ref: '#/components/responses/Forbidden'}
          '429': {$ref: '#/components/responses/OverQuota'}
          '503': {$ref: '#/components/responses/Unavailable'}

  /v1/workflows/{name}:
    get:
      operationId: getWorkflow
      tags: [workflows]
      summary: Get a workflow's document
      parameters:
        - &name
          name: name
          in: path
          required: true
          description: '`NAME` or `NAMESPACE.NAME`, either with an optional `@VERSION`.'
          schema: {type: string, minLength: 1}
        - *tenant
      responses:
        '200': &document
          description: The workflow's document, as JSON.
          content: {application/json: {schema: {type: object, required: [document, do]}}}
        '404': &notFound {$ref: '#/components/responses/NotFound'}
        <<: *refusals

  /v1/workflows/{name}/instances:
    post:
      operationId: start
      tags: [instances]
      summary: Start an instance
      parameters:
        - *name
        - name: id
          in: query
          description: >-
            The instance's id: up to 255 bytes, with no control characters and no leading `$`. The same id and input
            again is the same instance, so such a request is safe to repeat. Without it, an id is generated.
          schema: {type: string, minLength: 1, maxLength: 255}
        - &wait
          name: wait
          in: query
          description: >-
            Holds the answer until the instance has ended or is suspended, for at most this long and at most 5 minutes.
            Its `status` says which came first.
          schema: {$ref: '#/components/schemas/Duration'}
        - *tenant
      requestBody:
        description: The input. An empty body stands for `{}`.
        content: {application/json: {schema: {}}}
      responses:
        '200':
          description: The instance existed, with this id and input.
          content: &instance {application/json: {schema: {$ref: '#/components/schemas/Instance'}}}
        '201': {description: The instance was created., content: *instance}
        '404': *notFound
        '408': &silent {$ref: '#/components/responses/BodyMissing'}
        '409': &conflict {$ref: '#/components/responses/Conflict'}
        '413': &tooLarge {$ref: '#/components/responses/TooLarge'}
        <<: *refusals

  /v1/components:
    get:
      operationId: listComponents
      tags: [workflows]
      summary: List the newest component of each name
      parameters: [*tenant]
      responses:
        '200':
          description: The components.
          content:
            application/json:
              schema:
                type: object
                required: [components]
                properties: {components: {type: array, items: {$ref: '#/components/schemas/Component'}}}
        <<: *refusals

  /v1/deployments:
    post:
      operationId: deploy
      tags: [workflows]
      summary: Deploy workflows with their components
      description: It is deployed as a whole or not at all. New instances use it, and running ones keep their own.
      parameters: [&dryRun {$ref: '#/components/parameters/dryRun'}, *tenant]
      requestBody:
        required: true
        content: {application/json: {schema: {$ref: '#/components/schemas/Bundle'}}}
      responses:
        '200':
          description: With `dryRun`, it can be deployed.
          content: &deployed {application/json: {schema: {$ref: '#/components/schemas/Deployment'}}}
        '201': {description: It is deployed., content: *deployed}
        '408': *silent
        '413': *tooLarge
        '422': {$ref: '#/components/responses/Refused'}
        <<: *refusals

  /v1/instances:
    get:
      operationId: listInstances
      tags: [instances]
      summary: List instances, newest first
      parameters:
        - &workflow {$ref: '#/components/parameters/workflow'}
        - &status {$ref: '#/components/parameters/status'}
        - &task {$ref: '#/components/parameters/task'}
        - &errorType {$ref: '#/components/parameters/errorType'}
        - &since {$ref: '#/components/parameters/since'}
        - &before {$ref: '#/components/parameters/before'}
        - &after {$ref: '#/components/parameters/after'}
        - name: limit
          in: query
          description: The size of a page. More than 1,000 gives 1,000.
          schema: {type: integer, minimum: 1, default: 100}
        - *tenant
      responses:
        '200':
          description: One page.
          content:
            application/json:
              schema:
                type: object
                required: [instances, next]
                properties:
                  instances: {type: array, items: {$ref: '#/components/schemas/InstanceSummary'}}
                  next: &next {type: [string, 'null'], description: 'The `after` of the next page, if there is one.'}
        <<: *refusals

  /v1/instances/{id}:
    get:
      operationId: getInstance
      tags: [instances]
      summary: Get an instance, as of its last save
      parameters: [&id {$ref: '#/components/parameters/id'}, *wait, *tenant]
      responses:
        '200': {description: The instance., content: *instance}
        '404': *notFound
        <<: *refusals
    delete:
      operationId: purgeInstance
      tags: [instances]
      summary: Delete an instance that has ended, with its history
      parameters: [*id, *dryRun, *tenant]
      responses:
        '200':
          description: It is deleted, or with `dryRun` would be.
          content: &affected {application/json: {schema: {$ref: '#/components/schemas/Affected'}}}
        '404': *notFound
        '409': *conflict
        <<: *refusals

  /v1/instances/{id}/history:
    get:
      operationId: getHistory
      tags: [instances]
      summary: Get what an instance has done, oldest first
      parameters:
        - *id
        - name: from
          in: query
          description: The index of the first entry.
          schema: {type: integer, minimum: 0, default: 0}
        - name: limit
          in: query
          description: The size of a page. More than 1,000 gives 1,000.
          schema: {type: integer, minimum: 0, default: 1000}
        - *tenant
      responses:
        '200':
          description: One page.
          content:
            application/json:
              schema:
                type: object
                required: [entries, from, total]
                properties:
                  entries: {type: array, items: {$ref: '#/components/schemas/HistoryEntry'}}
                  from: &count {type: integer, minimum: 0}
                  total: {<<: *count, description: How many entries the whole history has.}
        '404': *notFound
        <<: *refusals

  /v1/instances/{id}/definition:
    get:
      operationId: getDefinition
      tags: [instances]
      summary: Get the document of the workflow that an instance runs
      parameters: [*id, *tenant]
      responses:
        '200': *document
        '404': *notFound
        <<: *refusals

  /v1/instances/{id}/events:
    post:
      operationId: sendEvent
      tags: [events]
      summary: Send a CloudEvent to an instance
      description: It waits in the instance's inbox until a `listen` takes it.
      parameters: [*id, *tenant]
      requestBody: &event {$ref: '#/components/requestBodies/Event'}
      responses:
        '202': &receipt
          description: The event is stored, or was before.
          content: {application/json: {schema: {$ref: '#/components/schemas/Receipt'}}}
        '404': *notFound
        '408': *silent
        '409': *conflict
        '413': *tooLarge
        <<: *refusals

  /v1/instances/{id}/{action}:
    post:
      operationId: actOnInstance
      tags: [instances]
      summary: Cancel, terminate, suspend, resume or purge an instance
      parameters:
        - *id
        - &action {$ref: '#/components/parameters/action'}
        - &latest {$ref: '#/components/parameters/latest'}
        - *dryRun
        - *tenant
      responses:
        '200': {description: 'It is purged, or with `dryRun` the action applies.', content: *affected}
        '202': {description: "The command is stored, and the instance's host will carry it out.", content: *affected}
        '404': *notFound
        '409': *conflict
        <<: *refusals

  /v1/actions/{action}:
    post:
      operationId: actOnSelection
      tags: [instances]
      summary: Act on one page of the selected instances
      description: >-
        Repeat it with `after` until `next` is null. It passes over instances that the action does not apply to.
        `resume` takes suspended instances, and others only if `status` names them.
      parameters:
        - *action
        - *workflow
        - *status
        - *task
        - *errorType
        - *since
        - *before
        - name: all
          in: query
          description: Must be true if nothing else selects instances.
          schema: &flag {type: boolean, default: false}
        - *after
        - *latest
        - *dryRun
        - *tenant
      responses:
        '200': {description: The instances that it applied to., content: *affected}
        '404': *notFound
        <<: *refusals

  /v1/counts:
    get:
      operationId: countInstances
      tags: [instances]
      summary: Count instances by workflow, status, task and error
      parameters: [*tenant]
      responses:
        '200':
          description: The counts.
          content:
            application/json:
              schema:
                type: object
                required: [counts]
                properties: {counts: {type: array, items: {$ref: '#/components/schemas/Count'}}}
        <<: *refusals

  /v1/events:
    post:
      operationId: broadcastEvent
      tags: [events]
      summary: Send a CloudEvent to all that listen for it
      parameters: [*tenant]
      requestBody: *event
      responses:
        '202': *receipt
        '408': *silent
        '413': *tooLarge
        <<: *refusals

  /v1/lifecycle:
    get:
      operationId: streamLifecycle
      tags: [events]
      summary: Follow what this host commits
      description: >-
        The `data` of each server-sent event is one of the standard's lifecycle events, whose `subject` is the
        instance's id. An event named `missed` says that the reader fell behind. Nothing is replayed.
      parameters:
        - {name: instance, in: query, description: Only this instance's events., schema: &text {type: string}}
        - *tenant
      responses:
        '200':
          description: A stream that lasts until the host shuts down, or the caller's session ends.
          content: {text/event-stream: {schema: *text}}
        <<: *refusals

  /v1/access:
    get:
      operationId: getAccess
      tags: [host]
      summary: See what the token opens
      parameters: [*tenant]
      responses:
        '200':
          description: The caller's access.
          content:
            application/json:
              schema:
                type: object
                required: [operator, tenant, tenants, version, now]
                properties:
                  operator: &boolean {type: boolean}
                  tenant: {type: string, description: The tenant of this request.}
                  tenants: {type: array, items: *text, description: The tenants that the token opens.}
                  version: *text
                  now: &time {type: string, format: date-time}
        <<: *refusals

  /v1/sign-in-links:
    post:
      operationId: createSignInLink
      tags: [console]
      summary: Get the code for a link to the console
      description: >-
        The link is `URL/console/#code=CODE`. It signs in once, within 15 minutes, on any host of the store. It opens
        the caller's tenant, or for the operator everything unless `windlass-tenant` names one. A session gets 403.
      parameters: [*tenant]
      responses:
        '201':
          description: The code. The store keeps only its hash.
          content:
            application/json:
              schema:
                type: object
                required: [code, tenant, expiresAt, url]
                properties:
                  code: *text
                  tenant: {type: [string, 'null'], description: The only tenant that it opens; null for the operator.}
                  expiresAt: *time
                  url: {type: [string, 'null'], description: 'For the operator, where a running host serves.'}
        <<: *refusals

  /v1/sign-in:
    post:
      operationId: signIn
      tags: [console]
      summary: Exchange a link's code for a session
      security: [{code: []}]
      responses:
        '201':
          description: The code is used up. The session's token holds on every host, for 12 hours or until it signs out.
          content:
            application/json:
              schema: {type: object, required: [token, expiresAt], properties: {token: *text, expiresAt: *time}}
        '400': {$ref: '#/components/responses/Invalid'}
        '401': {$ref: '#/components/responses/Unauthenticated'}
        '503': {$ref: '#/components/responses/Unavailable'}

  /v1/sign-out:
    post:
      operationId: signOut
      tags: [console]
      summary: End the caller's session, on every host
      responses:
        '200':
          description: The caller has no session now.
          content:
            application/json:
              schema:
                type: object
                required: [ended]
                properties: {ended: {type: boolean, description: "False if the token is no session's, and so stays."}}
        <<: *refusals

  /v1/hosts:
    get:
      operationId: listHosts
      tags: [host]
      summary: List the store's hosts and their leases
      description: &forOperator For the operator only.
      responses:
        '200':
          description: The hosts.
          content:
            application/json:
              schema:
                type: object
                required: [hosts]
                properties: {hosts: {type: array, items: {$ref: '#/components/schemas/Host'}}}
        <<: *refusals

  /v1/load:
    get:
      operationId: getLoad
      tags: [host]
      summary: See what this host is doing
      description: *forOperator
      responses:
        '200':
          description: Its load.
          content: {application/json: {schema: {$ref: '#/components/schemas/Load'}}}
        <<: *refusals

  /v1/export:
    get:
      operationId: exportStore
      tags: [host]
      summary: Download a consistent copy of the whole store
      description: *forOperator
      responses:
        '200': {description: A file for `windlass import`., content: {application/octet-stream: {}}}
        <<: *refusals

  /v1/openapi.json:
    get:
      operationId: getOpenApi
      tags: [host]
      summary: Get this document, with a route for each of the tenant's workflows
      parameters: [*tenant]
      responses:
        '200':
          description: The document.
          content: {application/json: {schema: {type: object, required: [openapi, paths]}}}
        <<: *refusals

  /metrics:
    get:
      operationId: getMetrics
      tags: [host]
      summary: Scrape Prometheus metrics
      description: *forOperator
      responses:
        '200': {description: The metrics., content: {application/openmetrics-text: {schema: *text}}}
        <<: *refusals

  /healthz:
    get:
      operationId: getHealth
      tags: [host]
      summary: See whether this host can do its work
      security: []
      responses:
        '200':
          description: It can.
          content:
            application/json: {schema: {type: object, required: [status], properties: {status: {const: ok}}}}
        '503': {$ref: '#/components/responses/Unavailable'}

components:
  securitySchemes:
    token: {type: http, scheme: bearer, description: "The operator's token, a tenant's, or a console session's."}
    code: {type: http, scheme: bearer, description: The code in a link to the console.}

  parameters:
    tenant:
      name: windlass-tenant
      in: header
      description: The tenant that the operator means, if not `default`. A tenant's token opens only its own.
      schema: {type: string, minLength: 1, maxLength: 64}
    id: {name: id, in: path, required: true, schema: {type: string, minLength: 1, maxLength: 255}}
    action:
      name: action
      in: path
      required: true
      description: '`cancel` compensates, and `terminate` does not. `purge` deletes instances that have ended.'
      schema: {type: string, enum: [cancel, terminate, suspend, resume, purge]}
    latest:
      name: latest
      in: query
      description: With `resume`, use the components of the newest deployment.
      schema: *flag
    dryRun: {name: dryRun, in: query, description: 'Check, and change nothing.', schema: *flag}
    workflow: {name: workflow, in: query, description: '`NAME` or `NAMESPACE.NAME`.', schema: *text}
    status:
      name: status
      in: query
      description: Any of these, with commas.
      explode: false
      schema: {type: array, minItems: 1, items: &statusName {$ref: '#/components/schemas/Status'}}
    task:
      name: task
      in: query
      description: The name or path of the task that they wait or stopped at, or of a task around it.
      schema: *text
    errorType:
      name: errorType
      in: query
      description: The type of the error that stopped them, such as `timeout`.
      schema: *text
    since:
      name: since
      in: query
      description: Started at or after this RFC 3339 time, this date, or this long ago.
      schema: &moment {type: string, examples: [2h, '2027-01-31', '2027-01-31T08:00:00Z']}
    before: {name: before, in: query, description: 'Started before, likewise.', schema: *moment}
    after: {name: after, in: query, description: The `next` of the page before., schema: *text}

  requestBodies:
    Event:
      description: >-
        In structured mode the body is the event. In binary mode its attributes are the headers `ce-id`, `ce-source`,
        `ce-type` and so on, and the body, of any type, is its data.
      content:
        application/cloudevents+json: {schema: {$ref: '#/components/schemas/CloudEvent'}}
        application/json: {schema: {$ref: '#/components/schemas/CloudEvent'}}

  responses:
    Invalid:
      description: A parameter or the body is not valid, or the input does not fit the workflow's schema.
      content: &problem {application/problem+json: {schema: {$ref: '#/components/schemas/Problem'}}}
    Unauthenticated:
      description: The token is missing or wrong.
      headers: {WWW-Authenticate: {schema: *text}}
      content: *problem
    Forbidden: {description: "The token is a tenant's or a session's, and does not open this.", content: *problem}
    NotFound: {description: 'There is no such workflow, instance or action.', content: *problem}
    BodyMissing: {description: The body stopped arriving., content: *problem}
    Conflict:
      description: The instance's status does not allow this, or its id is taken by another start.
      content: *problem
    TooLarge: {description: The body is over its limit., content: *problem}
    Refused: {description: Nothing was deployed. `diagnostics` has all the reasons., content: *problem}
    OverQuota:
      description: A quota of the tenant is used up.
      headers: &retryAfter {Retry-After: {description: In seconds., schema: {type: integer}}}
      content: *problem
    Unavailable:
      description: The host is overloaded, is shutting down, or cannot reach its store.
      headers: *retryAfter
      content: *problem

  schemas:
    Duration: {type: string, description: A length of time., examples: [500ms, 30s, PT2M]}
    Status: {type: string, enum: [pending, running, waiting, suspended, completed, faulted, cancelled]}

    Problem:
      type: object
      required: [type, title, status, detail]
      properties:
        type: *text
        title: *text
        status: {type: integer}
        detail: *text
        diagnostics: {type: array, items: {$ref: '#/components/schemas/Diagnostic'}}

    Diagnostic:
      type: object
      required: [message, file, position, help]
      properties:
        message: *text
        file: &optionalText {type: [string, 'null']}
        position: {type: [object, 'null'], required: [line, column], properties: {line: *count, column: *count}}
        help: *optionalText

    InstanceSummary:
      type: object
      required: [id, status, namespace, workflow, version, task, errorType, parent, ownerId, ownedUntil, createdAt,
                 updatedAt, wakeAt, hasMail, blocked, historyLength]
      properties:
        id: *text
        status: *statusName
        namespace: *text
        workflow: *text
        version: *text
        task: {<<: *optionalText, description: The path of the task that it waits or stopped at.}
        errorType: {<<: *optionalText, description: The type of the error that stopped it.}
        parent: {<<: *optionalText, description: The id of the instance that started it.}
        ownerId: {<<: *optionalText, description: The host that owns it now.}
        ownedUntil: &optionalTime {type: [string, 'null'], format: date-time}
        createdAt: *time
        updatedAt: *time
        wakeAt: {<<: *optionalTime, description: When its next timer is due.}
        hasMail: {type: boolean, description: Whether it has a command or event that no host has acted on yet.}
        blocked: {<<: *optionalText, description: Why a host could not run it.}
        historyLength: *count

    Instance:
      allOf:
        - $ref: '#/components/schemas/InstanceSummary'
        - type: object
          required: [input, output, error, waitingFor, resumable, deployment, components]
          properties:
            input: {}
            output: {description: Null until it has completed.}
            error:
              description: The problem that ended or suspended it.
              type: [object, 'null']
              required: [type, status]
              properties: {type: *text, status: {type: integer}, title: *text, detail: *text, instance: *text}
            waitingFor:
              description: The innermost tasks under way, up to 200.
              type: array
              items: {$ref: '#/components/schemas/ActiveTask'}
            resumable: *boolean
            deployment: {type: string, description: The digest of the deployment that has its definition.}
            components: {type: string, description: The digest of the deployment that has its components.}

    ActiveTask:
      type: object
      required: [task, activity, since, waitsFor, until, attempt, child, events, input]
      properties:
        task: *text
        activity: *text
        since: *time
        waitsFor: {type: string, enum: [call, timer, retry, event, child, operator, turn]}
        until: {<<: *optionalTime, description: When its timer or deadline is due.}
        attempt: {type: [integer, 'null'], description: The attempt that a Retry makes next.}
        child: *optionalText
        events: {type: array, items: *text, description: 'Event types, where `*` stands for any.'}
        input: {description: 'The input of a call, or of a task that failed.'}

    HistoryEntry:
      type: object
      required: [at, event, task, activity, data, activation, parent, index, attempt]
      properties:
        at: *time
        event:
          type: string
          enum: [started, completed, faulted, cancelled, skipped, retrying, repeated, outcomeUnknown, childStarted,
                 eventConsumed, compensating, logged, saved, claimed, suspended, resumed, cancelRequested,
                 eventUnread, compensated, compensationSkipped, unknown]
          description: '`unknown` is what only a later release knows.'
        task: {<<: *optionalText, description: "The task's path, or null for the instance as a whole."}
        activity: *optionalText
        data: {description: 'Large data is cut to `{"truncated": BYTES, "start": TEXT}`.'}
        activation:
          <<: &optionalCount {type: [integer, 'null'], minimum: 0}
          description: The run of the task that this is about; 0 is the instance itself. Null in stored format 1.
        parent: {<<: *optionalCount, description: The activation of the task around it.}
        index: {<<: *optionalCount, description: "Which item of the parent's `for`, or event of its `foreach`, it runs for."}
        attempt: {<<: *optionalCount, description: Which attempt of the parent's Retry it runs in.}

    Affected:
      type: object
      required: [ids, next]
      properties:
        ids: &texts {type: array, items: *text}
        next: *next

    Count:
      type: object
      required: [workflow, status, task, errorType, count]
      properties:
        workflow: {type: string, description: '`NAMESPACE.NAME`'}
        status: *statusName
        task: *optionalText
        errorType: *optionalText
        count: *count

    CloudEvent:
      type: object
      description: A CloudEvent 1.0. The same `source` and `id` again is a duplicate.
      required: [id, source, type]
      properties:
        specversion: {const: '1.0'}
        id: &filled {type: string, minLength: 1}
        source: *filled
        type: *filled
        subject: *text
        data: {}

    Receipt:
      type: object
      required: [id, duplicate, recipients]
      properties: {id: *text, duplicate: *boolean, recipients: *count}

    Workflow:
      type: object
      required: [namespace, name, version, latest, deployment, deployedAt, title, summary, inputSchema, schedule]
      properties:
        namespace: *text
        name: *text
        version: *text
        latest: {type: boolean, description: Whether a start that names no version gets this one.}
        deployment: *text
        deployedAt: *time
        title: *optionalText
        summary: *optionalText
        inputSchema: &jsonSchema {type: [object, boolean, 'null']}
        schedule: {type: [object, 'null'], description: 'Its `schedule`, if that is in force.'}

    Bundle:
      type: object
      additionalProperties: false
      properties:
        workflows:
          type: array
          items:
            type: object
            additionalProperties: false
            required: [file, text]
            properties:
              file: {type: string, description: For messages.}
              text: {type: string, description: YAML or JSON.}
        components:
          description: By name. A component's functions become `NAME.FUNCTION`.
          type: object
          additionalProperties:
            type: object
            additionalProperties: false
            required: [bytes]
            properties:
              bytes: {type: string, contentEncoding: base64, contentMediaType: application/wasm}
              file: {<<: *optionalText, description: For messages.}
              settings: {$ref: '#/components/schemas/ComponentSettings'}
        name:
          <<: *optionalText
          description: The next bundle of this name ends the schedules of the workflows that it no longer has.
        withoutSchedules: {<<: *flag, description: Leaves all schedules as they are.}

    Deployment:
      type: object
      required: [digest, workflows, components]
      properties:
        digest: {type: string, description: The same for the same content.}
        workflows: {<<: *texts, description: As `NAMESPACE.NAME@VERSION`.}
        components: *texts

    ComponentSettings:
      description: Limits, and the names of grants. The host must have given the tenant each grant.
      type: object
      additionalProperties: false
      properties:
        timeout: &duration {$ref: '#/components/schemas/Duration'}
        timeout-is-default: {<<: *flag, description: "Nobody chose `timeout`, so a task's own takes its place."}
        memory: {type: string, examples: [128MiB]}
        allow-http: *texts
        secrets: *texts
        databases: *texts
        dirs:
          type: array
          items: {type: object, required: [path, guest], properties: {path: *text, guest: *text, write: *flag}}
        config: {type: object, additionalProperties: *text}
        reuse: {<<: *flag, description: Whether a sandbox serves call after call.}
        throttle: &throttle {$ref: '#/components/schemas/Throttle'}

    Throttle:
      type: object
      properties:
        concurrency: {type: [integer, 'null'], minimum: 1}
        rate: {<<: *optionalText, examples: [10/s]}
        breaker:
          type: [object, 'null']
          required: [failures, pause]
          properties: {failures: {type: integer, minimum: 1}, pause: *duration}

    Component:
      type: object
      required: [name, digest, settings, interface]
      properties:
        name: *text
        digest: {type: string, description: The SHA-256 of its bytes.}
        settings: {$ref: '#/components/schemas/ComponentSettings'}
        interface:
          type: object
          required: [functions, imports, grants]
          properties:
            functions: {type: array, items: {$ref: '#/components/schemas/Function'}}
            imports: *texts
            grants: {<<: *texts, description: The kinds of grant that it can use.}

    Function:
      type: object
      required: [name, description, signature, inputSchema, outputSchema, persistOnClose, unusable]
      properties:
        name: *text
        description: *optionalText
        signature: *optionalText
        inputSchema: *jsonSchema
        outputSchema: *jsonSchema
        persistOnClose: *boolean
        unusable: {<<: *optionalText, description: Why it cannot be called.}

    Host:
      type: object
      required: [id, epoch, startedAt, leaseUntil, loaded, live]
      properties:
        id: *text
        epoch: {<<: *count, description: Higher with each start.}
        startedAt: *time
        leaseUntil: *time
        loaded: *count
        live: {type: boolean, description: Whether its lease holds.}

    Load:
      type: object
      required: [hostId, hasLease, isShuttingDown, loaded, running, freeSandboxSlots, gates, counters]
      properties:
        hostId: *text
        hasLease: *boolean
        isShuttingDown: *boolean
        loaded: {<<: *count, description: The instances in its memory.}
        running: {<<: *count, description: Those of them that are at work.}
        freeSandboxSlots: *count
        gates:
          type: array
          items:
            allOf:
              - *throttle
              - required: [name, running, queued, breakerOpen]
                properties: {name: *text, running: *count, queued: *count, breakerOpen: *boolean}
        counters: {type: object, additionalProperties: *count, description: What it has done since it started.}
