# The fixed routes. openapi.rs adds a copy of the start route for each workflow, so its parameters stay inline.
openapi: 3.1.0
info:
  title: windlass
  version: '0.1.0'
  description: >-
    Starts and operates durable workflows. A write is durable when it is answered. Errors are RFC 9457 problems.
    A query parameter that a route does not know is refused. Bodies are at most 16 MiB, and a deployment 200 MiB.
    A token's role may be `read`, `start`, `operate` or `deploy`; a route that it does not open answers 403.
  license: {name: MIT OR Apache-2.0, identifier: MIT OR Apache-2.0}
security: [{token: []}]
tags:
  - {name: workflows, description: What is deployed}
  - {name: instances, description: 'Starting, reading and operating instances'}
  - {name: events, description: CloudEvents in and out}
  - {name: outside, description: 'Webhooks and callback links, which need no token'}
  - {name: workers, description: Processes that offer activities}
  - {name: tenants, description: Tenants and their usage}
  - {name: tokens, description: Tokens with roles}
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
          '409': {$ref: '#/components/responses/Conflict'}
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
    delete:
      operationId: undeployWorkflow
      tags: [workflows]
      summary: Remove a workflow for new starts, with its schedule
      description: Without `@VERSION` it removes every version. Running instances go on.
      parameters: [*name, &dryRun {$ref: '#/components/parameters/dryRun'}, *tenant]
      responses:
        '200':
          description: It is removed, or with `dryRun` would be.
          content:
            application/json:
              schema:
                type: object
                required: [changes]
                properties: {changes: &changes {type: array, items: {$ref: '#/components/schemas/Change'}}}
        '404': *notFound
        '409': &conflict {$ref: '#/components/responses/Conflict'}
        '422': &refused {$ref: '#/components/responses/Refused'}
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
            A host that is short of connections answers sooner, so read the instance's `status`.
          schema: &shortDuration {type: string, examples: [500ms, PT2S]}
        - name: reuse
          in: query
          description: Begins a new run under `id`, if its last one has ended and cannot be resumed.
          schema: {type: string, enum: [ended]}
        - name: at
          in: query
          description: It does nothing before this RFC 3339 time, this date, or this long from now.
          schema: {type: string, examples: [2h, '2027-01-31T08:00:00Z']}
        - name: Idempotency-Key
          in: header
          description: Makes a start with no `id`, or with `reuse`, safe to repeat.
          schema: {type: string, minLength: 1, maxLength: 255}
        - &traceparent {$ref: '#/components/parameters/traceparent'}
        - *tenant
      requestBody:
        description: The input. An empty body stands for `{}`.
        content: {application/json: {schema: {}}}
      responses:
        '200':
          description: The instance existed, with this id or idempotency key, and this input.
          content: &instance {application/json: {schema: {$ref: '#/components/schemas/Instance'}}}
        '201': {description: The instance was created., content: *instance}
        '404': *notFound
        '408': &silent {$ref: '#/components/responses/BodyMissing'}
        '409': *conflict
        '413': &tooLarge {$ref: '#/components/responses/TooLarge'}
        <<: *refusals

  /v1/workflows/{name}/events:
    post:
      operationId: sendEventOrStart
      tags: [events]
      summary: Send a CloudEvent to an instance, and start that if need be
      description: >-
        If the id is new, or its last run has ended and cannot be resumed, the same commit starts the instance with
        the event's data as its input. A redelivery is recognised across an id's runs.
      parameters:
        - *name
        - name: id
          in: query
          required: true
          description: The instance's id.
          schema: {type: string, minLength: 1, maxLength: 255}
        - *traceparent
        - *tenant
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
    get:
      operationId: listDeployments
      tags: [workflows]
      summary: List the last ten deployments of each project, newest first
      parameters: [*tenant]
      responses:
        '200':
          description: The deployments.
          content:
            application/json:
              schema:
                type: object
                required: [deployments]
                properties: {deployments: {type: array, items: {$ref: '#/components/schemas/PastDeployment'}}}
        <<: *refusals
    post:
      operationId: deploy
      tags: [workflows]
      summary: Deploy workflows with their components
      description: It is deployed as a whole or not at all. New instances use it, and running ones keep their own.
      parameters: [*dryRun, *tenant]
      requestBody:
        required: true
        content: {application/json: {schema: {$ref: '#/components/schemas/Bundle'}}}
      responses:
        '200':
          description: With `dryRun`, it can be deployed.
          content: &deployed {application/json: {schema: {$ref: '#/components/schemas/Deployment'}}}
        '201': {description: It is deployed., content: *deployed}
        '408': *silent
        '409': *conflict
        '413': *tooLarge
        '422': *refused
        <<: *refusals

  /v1/rollback:
    post:
      operationId: rollBack
      tags: [workflows]
      summary: Go back to an earlier deployment
      description: Running instances keep their own until they are migrated.
      parameters:
        - name: digest
          in: query
          description: The start of its digest. Without it, the last deployment is undone.
          schema: &filled {type: string, minLength: 1}
        - {name: project, in: query, description: Only this project's deployments count., schema: *filled}
        - *dryRun
        - *tenant
      responses:
        '200': {description: 'It is in force, or with `dryRun` would be.', content: *deployed}
        '404': *notFound
        '409': *conflict
        '422': *refused
        <<: *refusals

  /v1/schedules:
    get:
      operationId: listSchedules
      tags: [workflows]
      summary: List the schedules of the deployed workflows
      parameters: [*tenant]
      responses:
        '200':
          description: The schedules.
          content:
            application/json:
              schema:
                type: object
                required: [schedules]
                properties: {schedules: {type: array, items: {$ref: '#/components/schemas/Schedule'}}}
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
        - &label {$ref: '#/components/parameters/label'}
        - &exact {$ref: '#/components/parameters/exact'}
        - &since {$ref: '#/components/parameters/since'}
        - &before {$ref: '#/components/parameters/before'}
        - &after {$ref: '#/components/parameters/after'}
        - name: limit
          in: query
          description: The size of a page. More than 1,000 gives 1,000.
          schema: {type: integer, minimum: 1, default: 100}
        - name: total
          in: query
          description: Also counts all that are selected.
          schema: &flag {type: boolean, default: false}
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
                  total: &count {type: integer, minimum: 0}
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
      parameters: [*id, &force {$ref: '#/components/parameters/force'}, *dryRun, *tenant]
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
        - name: full
          in: query
          description: Gives all of each input and output that history has kept. A page of large ones has fewer entries.
          schema: *flag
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
                  from: *count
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

  /v1/instances/{id}/inbox:
    get:
      operationId: getInbox
      tags: [instances]
      summary: See the oldest 100 events and commands that wait for an instance
      parameters: [*id, *tenant]
      responses:
        '200':
          description: The letters.
          content:
            application/json:
              schema:
                type: object
                required: [letters]
                properties: {letters: {type: array, items: {$ref: '#/components/schemas/Letter'}}}
        '404': *notFound
        <<: *refusals

  /v1/instances/{id}/queries/{name}:
    get:
      operationId: query
      tags: [instances]
      summary: Get the value of one of the workflow's queries, as of the last save
      description: It writes nothing and wakes nothing, and works after the instance has ended.
      parameters:
        - *id
        - {name: name, in: path, required: true, description: A key of `metadata.queries`., schema: *filled}
        - *tenant
      responses:
        '200': {description: The value., content: {application/json: {schema: {}}}}
        '404': *notFound
        '409': {$ref: '#/components/responses/QueryFails'}
        <<: *refusals

  /v1/instances/{id}/requests:
    post:
      operationId: ask
      tags: [events]
      summary: Send a CloudEvent to an instance, and wait for its reply
      description: The same `source` and `id` again gets the same answer.
      parameters:
        - *id
        - name: wait
          in: query
          description: How long a `listen` has to take it; 30 seconds by default, and at most 5 minutes.
          schema: *shortDuration
        - *traceparent
        - *tenant
      requestBody: *event
      responses:
        '200':
          description: The workflow's reply, which is durable.
          content: {application/json: {schema: {type: object, required: [reply], properties: {reply: {}}}}}
        '202':
          description: It was taken, and has no answer yet. Send it again to wait on.
          content:
            application/json:
              schema: {type: object, required: [id, taken], properties: {id: *filled, taken: {const: true}}}
        '504': {$ref: '#/components/responses/NotTaken'}
        4XX: {$ref: '#/components/responses/NoReply'}
        5XX: {$ref: '#/components/responses/NoReply'}

  /v1/instances/{id}/rerun:
    post:
      operationId: rerun
      tags: [instances]
      summary: Start a new instance at a top-level task of one that has ended
      description: It has the input and `$context` that the source had there. The source can no longer be resumed.
      parameters:
        - *id
        - {name: from, in: query, required: true, description: The task's name., schema: *filled}
        - {name: id, in: query, description: 'The new id, which makes it safe to repeat.', schema: *filled}
        - {name: latest, in: query, description: Run the newest deployment., schema: *flag}
        - *wait
        - *tenant
      responses:
        '200':
          description: The rerun existed.
          content: &rerun {application/json: {schema: {$ref: '#/components/schemas/Rerun'}}}
        '201': {description: The rerun was created., content: *rerun}
        '404': *notFound
        '409': *conflict
        <<: *refusals

  /v1/instances/{id}/events:
    post:
      operationId: sendEvent
      tags: [events]
      summary: Send a CloudEvent to an instance
      description: It waits in the instance's inbox until a `listen` takes it.
      parameters: [*id, *traceparent, *tenant]
      requestBody: *event
      responses:
        '202': *receipt
        '404': *notFound
        '408': *silent
        '409': *conflict
        '413': *tooLarge
        <<: *refusals

  /v1/instances/{id}/{action}:
    post:
      operationId: actOnInstance
      tags: [instances]
      summary: Cancel, terminate, suspend, resume, migrate or purge an instance
      parameters:
        - *id
        - &action {$ref: '#/components/parameters/action'}
        - &latest {$ref: '#/components/parameters/latest'}
        - &map {$ref: '#/components/parameters/map'}
        - &to {$ref: '#/components/parameters/to'}
        - *force
        - *dryRun
        - *tenant
      responses:
        '200':
          description: It is purged, or with `dryRun` the action applies. For `migrate`, whether it has moved.
          content: &outcome
            application/json:
              schema: {anyOf: [{$ref: '#/components/schemas/Affected'}, {$ref: '#/components/schemas/Migrated'}]}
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
        - *label
        - *exact
        - *since
        - *before
        - name: all
          in: query
          description: Must be true if nothing else selects instances.
          schema: *flag
        - name: catchUpSince
          in: query
          description: >-
            With `cancel` or `terminate`, after the last page: the time at which the first page was asked for. It ends
            the selected children that the pages have missed.
          schema: *filled
        - *after
        - *latest
        - *map
        - *to
        - *force
        - *dryRun
        - *tenant
      requestBody:
        description: In place of a selector, the `runs` of a dry run. No other instance is touched.
        content:
          application/json:
            schema:
              type: object
              additionalProperties: false
              required: [runs]
              properties: {runs: &runs {type: array, items: {$ref: '#/components/schemas/Run'}}}
      responses:
        '200': {description: The instances that it applied to., content: *outcome}
        '404': *notFound
        '408': *silent
        '409': *conflict
        '413': *tooLarge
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
      parameters: [*traceparent, *tenant]
      requestBody: *event
      responses:
        '202': *receipt
        '408': *silent
        '413': *tooLarge
        <<: *refusals

  /v1/instances/{id}/stream:
    get:
      operationId: streamProgress
      tags: [instances]
      summary: Follow what an instance's calls publish, from the start and on any host
      description: >-
        An event `progress` has the `task` and the `value`. An event `again` has a `task` that runs again, so that what
        was published within it is void. The event `end` has the `status`. Without that, go on with `Last-Event-ID`.
      parameters:
        - {$ref: '#/components/parameters/id'}
        - {name: Last-Event-ID, in: header, schema: {type: string}}
        - *tenant
      responses:
        '200': {description: Server-sent events., content: {text/event-stream: {schema: {type: string}}}}
        '404': &absent {$ref: '#/components/responses/NotFound'}
        <<: *refusals

  /v1/plugins:
    get:
      operationId: listPlugins
      tags: [workflows]
      summary: List the components that were installed by themselves
      parameters: [*tenant]
      responses:
        '200':
          description: The plugins.
          content:
            application/json:
              schema:
                type: object
                required: [plugins]
                properties: {plugins: {type: array, items: {$ref: '#/components/schemas/Component'}}}
        '404': *absent
        <<: *refusals

  /v1/plugins/{name}:
    put:
      operationId: installPlugin
      tags: [workflows]
      summary: Install or upgrade a plugin
      description: New instances get it. An upgrade that would break a deployed workflow is refused.
      parameters: [&plainName {name: name, in: path, required: true, schema: {type: string, minLength: 1}}, *dryRun, *tenant]
      requestBody:
        required: true
        content: {application/json: {schema: {$ref: '#/components/schemas/ComponentFile'}}}
      responses:
        '200': {description: 'With `dryRun`, it can be installed.', content: *deployed}
        '201': {description: It is installed., content: *deployed}
        '404': *absent
        '408': *silent
        '413': *tooLarge
        '422': *refused
        <<: *refusals
    delete:
      operationId: removePlugin
      tags: [workflows]
      summary: Remove a plugin that no deployed workflow calls
      parameters: [*plainName, *tenant]
      responses:
        '200':
          description: It is removed. Running instances keep it.
          content: {application/json: {schema: {type: object, required: [changes], properties: {changes: *changes}}}}
        '404': *absent
        '422': *refused
        <<: *refusals

  /v1/inspect:
    post:
      operationId: inspect
      tags: [workflows]
      summary: See what a component offers and wants, and install nothing
      parameters: [*tenant]
      requestBody: {required: true, content: {application/octet-stream: {schema: {type: string, format: binary}}}}
      responses:
        '200': {description: What it says., content: {application/json: {schema: {$ref: '#/components/schemas/Interface'}}}}
        '408': *silent
        '413': *tooLarge
        '422': *refused
        <<: *refusals

  /v1/usage:
    get:
      operationId: getUsage
      tags: [tenants]
      summary: See what the token's tenant has used
      parameters: [*tenant]
      responses: &usage
        '200': {description: Its usage., content: {application/json: {schema: {$ref: '#/components/schemas/Usage'}}}}
        '404': *absent
        <<: *refusals

  /v1/tenants:
    get:
      operationId: listTenants
      tags: [tenants]
      summary: List the tenants
      responses:
        '200':
          description: The tenants.
          content:
            application/json:
              schema:
                type: object
                required: [tenants]
                properties: {tenants: {type: array, items: {$ref: '#/components/schemas/Tenant'}}}
        <<: *refusals

  /v1/tenants/{name}:
    get:
      operationId: getTenant
      tags: [tenants]
      summary: Get a tenant's settings, without the values of its secrets
      parameters: [*plainName]
      responses:
        '200': &oneTenant {description: The tenant., content: {application/json: {schema: {$ref: '#/components/schemas/Tenant'}}}}
        '404': *absent
        <<: *refusals
    post:
      operationId: createTenant
      tags: [tenants]
      summary: Create a tenant
      parameters: [*plainName]
      requestBody: {content: &tenantSettings {application/json: {schema: {$ref: '#/components/schemas/TenantSettings'}}}}
      responses:
        '201': *oneTenant
        '408': *silent
        '413': *tooLarge
        '422': *refused
        <<: *refusals
    put:
      operationId: changeTenant
      tags: [tenants]
      summary: Replace a tenant's settings
      parameters: [*plainName]
      requestBody: {required: true, content: *tenantSettings}
      responses:
        '200': *oneTenant
        '404': *absent
        '408': *silent
        '413': *tooLarge
        '422': *refused
        <<: *refusals
    delete:
      operationId: deleteTenant
      tags: [tenants]
      summary: Stop a tenant's work, erase all of it, and return its final usage
      description: Its name is refused until this has ended. After a failure, send it again.
      parameters: [*plainName]
      responses: *usage

  /v1/tenants/{name}/usage:
    get:
      operationId: getTenantUsage
      tags: [tenants]
      summary: See what a tenant has used
      parameters: [*plainName]
      responses: *usage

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
          description: A stream that lasts until the host shuts down or is short of connections, or the token ends.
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
                required: [operator, role, workflows, name, tenant, tenants, version, now]
                properties:
                  operator: &boolean {type: boolean}
                  role: {enum: [admin, read, start, operate, deploy], description: '`admin` is full access.'}
                  workflows: &opened
                    type: [array, 'null']
                    items: *text
                    description: The only workflows that it opens; null if it opens all.
                  name: {type: [string, 'null'], description: 'The name of a token with a role, or else its id.'}
                  tenant: {type: string, description: The tenant of this request.}
                  tenants: {type: array, items: *text, description: The tenants that the token opens.}
                  version: *text
                  now: &time {type: string, format: date-time}
        <<: *refusals

  /v1/tokens:
    get:
      operationId: listTokens
      tags: [tokens]
      summary: List the tenant's tokens with roles, oldest first
      description: &forAdmin For the operator's token or the tenant's own. A console session gets 403.
      parameters: [*tenant]
      responses:
        '200':
          description: The tokens.
          content:
            application/json:
              schema:
                type: object
                required: [tokens]
                properties: {tokens: {type: array, items: {$ref: '#/components/schemas/Token'}}}
        <<: *refusals
    post:
      operationId: createToken
      tags: [tokens]
      summary: Make a token with a role in the tenant
      description: *forAdmin
      parameters: [*tenant]
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              additionalProperties: false
              required: [role]
              properties:
                role: &role {$ref: '#/components/schemas/Role'}
                name: {type: [string, 'null'], minLength: 1, maxLength: 64, description: Unique in the tenant.}
                workflows:
                  description: With `start`, the only workflows that it opens, each `NAME` or `NAMESPACE.NAME`.
                  type: [array, 'null']
                  minItems: 1
                  maxItems: 100
                  items: *filled
                activities:
                  description: With `worker`, and needed then, the activities that it may offer.
                  type: [array, 'null']
                  minItems: 1
                  maxItems: 1000
                  items: *filled
                expires: {type: [string, 'null'], description: How long it holds; for ever by default., examples: [30d]}
      responses:
        '201':
          description: It holds on every host. The store keeps only its hash, so `token` is not shown again.
          content:
            application/json:
              schema:
                allOf:
                  - $ref: '#/components/schemas/Token'
                  - {type: object, required: [token], properties: {token: *text}}
        '408': *silent
        '409': *conflict
        '413': *tooLarge
        <<: *refusals

  /v1/tokens/{id}:
    delete:
      operationId: revokeToken
      tags: [tokens]
      summary: Revoke a token, and the console sessions made from it
      description: *forAdmin
      parameters: [{name: id, in: path, required: true, description: Its id or its name., schema: *filled}, *tenant]
      responses:
        '200':
          description: Every host refuses it within a second.
          content: {application/json: {schema: {$ref: '#/components/schemas/Token'}}}
        '404': *notFound
        <<: *refusals

  /hooks/{hook}:
    post:
      operationId: deliverWebhook
      tags: [outside]
      summary: Deliver to a webhook
      security: []
      parameters: [&hook {name: hook, in: path, required: true, schema: *filled}]
      description: &hookRules >-
        It needs no token: the signature of the raw body is checked as the webhook's `verify` says. A refused delivery
        stores nothing.
      requestBody: &delivery
        required: true
        description: JSON of at most the webhook's `body-size`, which is 1 MiB by default.
        content: {application/json: {schema: {}}}
      responses: &hookAnswers
        '200':
          description: The webhook's `if` does not hold, so there is no event.
          content:
            application/json: {schema: {type: object, required: [ignored], properties: {ignored: {const: true}}}}
        '202': *receipt
        '400': {$ref: '#/components/responses/Invalid'}
        '401': {$ref: '#/components/responses/BadSignature'}
        '404': *notFound
        '408': *silent
        '409': *conflict
        '413': *tooLarge
        '422': {$ref: '#/components/responses/NoEvent'}
        '429': {$ref: '#/components/responses/OverQuota'}
        '503': {$ref: '#/components/responses/Unavailable'}

  /hooks/{tenant}/{hook}:
    post:
      operationId: deliverTenantWebhook
      tags: [outside]
      summary: Deliver to a tenant's webhook
      security: []
      parameters: [{name: tenant, in: path, required: true, schema: *filled}, *hook]
      description: *hookRules
      requestBody: *delivery
      responses: *hookAnswers

  /callbacks/{address}/{secret}:
    get:
      operationId: showCallbackLink
      tags: [outside]
      summary: Show the page of a callback link
      description: It delivers nothing, since mail scanners follow links.
      security: []
      parameters: &link
        - {name: address, in: path, required: true, schema: *filled}
        - {name: secret, in: path, required: true, schema: *filled}
      responses:
        '200': {description: A form with the choices., content: &page {text/html: {schema: *text}}}
        <<: &linkRefusals
          '400': &noPage {$ref: '#/components/responses/LinkRefused'}
          '404': *noPage
          '410': {$ref: '#/components/responses/LinkGone'}
          '429': *noPage
          '503': *noPage
    post:
      operationId: useCallbackLink
      tags: [outside]
      summary: Deliver the event of a callback link, once
      security: []
      parameters: *link
      requestBody:
        description: The event's data, of at most 1 MiB. If the link has choices, `choice` must be one of them.
        content:
          application/json: {schema: {}}
          application/x-www-form-urlencoded: {schema: {type: object, properties: {choice: *text}}}
      responses:
        '200': {description: The form's event is durable., content: *page}
        '202':
          description: The event is durable.
          content:
            application/json: {schema: {type: object, required: [delivered], properties: {delivered: {const: true}}}}
        '408': *silent
        '413': *tooLarge
        <<: *linkRefusals

  /v1/sign-in-links:
    post:
      operationId: createSignInLink
      tags: [console]
      summary: Get the code for a link to the console
      description: >-
        The link is `URL/console/#code=CODE`. It signs in once, within 15 minutes, on any host of the store. It opens
        the caller's tenant, or for the operator everything unless `windlass-tenant` names one. A session gets 403.
        One made with a token that has a role has that role, and ends with the token.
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

  /v1/workers/{id}:
    post:
      operationId: connectWorker
      tags: [workers]
      summary: Offer activities, and be sent their calls
      description: >-
        For the role `worker`, or full access. The answer has no end. A worker connects again when it breaks, or has had
        no line for 10 s. The host keeps the calls of a broken connection for 2 s.
      parameters:
        - *tenant
        - &workerId
          name: id
          in: path
          required: true
          description: Made up by the worker, and kept for its life.
          schema: {type: string, pattern: '^[A-Za-z0-9-]{8,64}$'}
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              additionalProperties: false
              required: [activities, capacity]
              properties:
                name: {type: [string, 'null'], description: For people.}
                activities: {type: array, minItems: 1, maxItems: 1000, items: *filled}
                capacity: {type: integer, minimum: 1, maximum: 10000, description: How many calls it takes at once.}
                silence:
                  type: [string, 'null']
                  description: It is taken for dead after this long without a report. From 1 s to 10 minutes.
                  default: 10s
                holding:
                  type: array
                  items: &callNumber {type: integer, minimum: 0}
                  description: The calls that it has from an earlier connection.
      responses:
        '200':
          description: One object a line, at least every 2 s.
          content:
            application/x-ndjson:
              schema:
                type: object
                properties:
                  host: {type: string, description: In the first line.}
                  cancel: {type: array, items: *callNumber, description: Calls to stop. Their ends are still reported.}
                  calls:
                    type: array
                    items:
                      type: object
                      required: [call, activity, input, key, attempt, tenant, instance, workflow, task, progress, traceparent]
                      properties:
                        call: *callNumber
                        activity: *text
                        input: {}
                        key: {type: string, description: 'The idempotency key, which a repeat has too.'}
                        attempt: {type: integer, minimum: 1}
                        tenant: *text
                        instance: *text
                        workflow: *text
                        task: *text
                        progress: {description: What an earlier try last reported.}
                        traceparent: {type: [string, 'null']}
        <<: *refusals

  /v1/workers/{id}/reports:
    post:
      operationId: reportCalls
      tags: [workers]
      summary: Say what has become of calls, or only that the worker lives
      description: At least three times in each `silence`. It is safe to send again.
      parameters: [*tenant, *workerId]
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              additionalProperties: false
              properties:
                leaving: {type: boolean, description: It is to get no further calls.}
                calls:
                  type: array
                  items:
                    type: object
                    additionalProperties: false
                    required: [call]
                    properties:
                      call: *callNumber
                      output: {description: It has completed.}
                      error:
                        description: >-
                          It has failed. An object with `detail`, and perhaps `type`, `status`, `permanent`,
                          `retryAfterMs`, `traceback` and `outcome`.
                      returned: {type: boolean, description: 'It is given back, to be made again.'}
                      progress: {description: Up to 1 MiB for a repeat to go on from.}
                      log:
                        type: array
                        items:
                          type: object
                          required: [level, message]
                          properties: {level: {enum: [debug, info, warn, error]}, message: *text}
      responses:
        '200':
          description: The report is taken.
          content:
            application/json:
              schema:
                type: object
                required: [refused]
                properties:
                  refused: {type: array, items: *callNumber, description: Calls that are no longer the worker's.}
        '421':
          description: This host does not have the worker. Send the report again.
          content: {application/problem+json: {schema: {$ref: '#/components/schemas/Problem'}}}
        <<: *refusals

  /v1/compact:
    post:
      operationId: compactStore
      tags: [host]
      summary: Give the space of what was purged back to the disk
      description: *forOperator
      responses:
        '200':
          description: The size of a sled folder, before and after. Both are null for another store.
          content:
            application/json:
              schema:
                type: object
                required: [bytesBefore, bytesAfter]
                properties:
                  bytesBefore: &optionalCount {type: [integer, 'null'], minimum: 0}
                  bytesAfter: *optionalCount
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
          description: It can. With `degraded`, some of its work fails.
          content:
            application/json:
              schema:
                type: object
                required: [status]
                properties:
                  status: {type: string, enum: [ok, degraded]}
                  troubles: {type: array, items: &troubleKind {$ref: '#/components/schemas/TroubleKind'}}
        '503': {$ref: '#/components/responses/Unavailable'}

components:
  securitySchemes:
    token: {type: http, scheme: bearer, description: "The operator's, a tenant's, a session's, or one with a role."}
    code: {type: http, scheme: bearer, description: The code in a link to the console.}

  parameters:
    tenant:
      name: windlass-tenant
      in: header
      description: The tenant that the operator means, if not `default`. A tenant's token opens only its own.
      schema: {type: string, minLength: 1, maxLength: 64}
    traceparent:
      name: traceparent
      in: header
      description: The W3C trace that the instance joins. A value that is not valid is ignored.
      schema: *text
    id: {name: id, in: path, required: true, schema: {type: string, minLength: 1, maxLength: 510}}
    action:
      name: action
      in: path
      required: true
      description: >-
        `cancel` compensates, and `terminate` does not. `migrate` moves instances to the newest deployment. `purge`
        deletes instances that have ended.
      schema: {type: string, enum: [cancel, terminate, suspend, resume, migrate, purge]}
    map:
      name: map
      in: query
      description: With `migrate`, a task that was renamed or moved, as `OLD=NEW`. An empty `NEW` says that it is gone.
      schema: &texts {type: array, items: *text}
    to:
      name: to
      in: query
      description: With `migrate`, the `deployments` of a dry run. An instance whose newest is another is refused.
      schema: *texts
    force:
      name: force
      in: query
      description: With `purge`, also take faulted instances that keep unread events, which are lost.
      schema: *flag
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
    label: {name: label, in: query, description: 'A label that they have, as `NAME=VALUE`.', schema: *texts}
    exact:
      name: exact
      in: query
      description: '`task` and `errorType` name one group of `/v1/counts`, where one that is absent stands for none.'
      schema: *flag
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
    Forbidden: {description: "The token's tenant, role or workflows do not include this.", content: *problem}
    NotFound: {description: 'There is no such workflow, instance, action, query, token or webhook.', content: *problem}
    BadSignature: {description: 'The signature is missing or wrong, or its timestamp is not recent.', content: *problem}
    NoEvent: {description: The webhook's expressions make no event of this body., content: *problem}
    LinkRefused:
      description: There is no such link, the choice is not one of its own, or the host is busy. A browser gets a page.
      content: &pageOrProblem {<<: *problem, text/html: {schema: *text}}
    LinkGone: {description: 'The link has been used or has expired, or its wait is over.', content: *pageOrProblem}
    QueryFails: {description: The query's expression fails on this instance., content: *problem}
    NotTaken:
      description: >-
        With the type `urn:windlass:request-not-taken`, nothing took the request in time. It will never apply, and may
        be sent again.
      content: &anyProblem {application/problem+json: {schema: {type: object, required: [type, status]}}}
    NoReply:
      description: >-
        The workflow's own refusal, which is 422 unless it names a status, or a refusal as for an event. 409 with the
        type `urn:windlass:request-unanswered` says that the instance took the request and ended without answering.
        After 503, send the same request again to learn what became of it.
      content: *anyProblem
    BodyMissing: {description: The body stopped arriving., content: *problem}
    Conflict:
      description: The instance's status does not allow this, or an id or name is taken.
      content: *problem
    TooLarge: {description: The body is over its limit., content: *problem}
    Refused: {description: Nothing was deployed. `diagnostics` has all the reasons., content: *problem}
    OverQuota:
      description: A quota is used up, an inbox is full, or too many requests are under way.
      headers: &retryAfter {Retry-After: {description: In seconds., schema: {type: integer}}}
      content: *problem
    Unavailable:
      description: The host is overloaded, is shutting down, or cannot reach its store.
      headers: *retryAfter
      content: *problem

  schemas:
    Duration: {type: string, description: A length of time., examples: [500ms, 30s, PT2M]}
    Status: {type: string, enum: [pending, running, waiting, suspended, completed, faulted, cancelled]}
    Role: {type: string, enum: [read, start, operate, deploy, worker]}
    TroubleKind: {type: string, enum: [lease, claims, saves, deployments, upkeep, intake]}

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
                 updatedAt, wakeAt, hasMail, blocked, historyLength, resumable, labels, run, previousRun]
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
        resumable: {type: boolean, description: Whether `resume` would let it go on.}
        labels:
          description: A label with several values has a list.
          type: object
          additionalProperties: {type: [string, array], items: *text}
        run: {type: integer, minimum: 1, description: Which run of its id it is.}
        previousRun: {<<: *optionalText, description: The id under which the run before it can be read.}

    Instance:
      allOf:
        - $ref: '#/components/schemas/InstanceSummary'
        - type: object
          required: [input, output, error, waitingFor, context, queries, windingUp, rerunOf, reruns, outdated,
                     deployment, components]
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
            context: {description: Its `$context`.}
            queries: {<<: *texts, description: The names of its queries.}
            windingUp: {type: boolean, description: 'Whether it is stopping, or undoing what it did.'}
            rerunOf: {<<: *optionalText, description: The id of the instance that it is a rerun of.}
            reruns: {<<: *texts, description: The ids of its reruns.}
            outdated: {type: boolean, description: Whether its workflow has been deployed again since.}
            deployment: {type: string, description: The digest of the deployment that has its definition.}
            components: {type: string, description: The digest of the deployment that has its components.}

    Rerun:
      allOf:
        - $ref: '#/components/schemas/Instance'
        - type: object
          required: [undone]
          properties: {undone: {<<: *texts, description: The paths of the tasks that had been compensated.}}

    Letter:
      type: object
      required: [kind, at, by, event, objections]
      properties:
        kind: {type: string, enum: [event, broadcast, request, callback, cancel, terminate, suspend, resume, migrate]}
        at: *time
        by: {<<: *optionalText, description: Whose token sent it.}
        event: {type: [object, 'null']}
        objections:
          description: Why each `listen` under way does not take it.
          type: array
          items: {type: object, required: [task, reason], properties: {task: *text, reason: *text}}

    ActiveTask:
      type: object
      required: [task, activity, activation, since, waitsFor, until, attempt, child, events, needs, input]
      properties:
        task: *text
        activity: *text
        activation: {<<: *count, description: 'Which run of the task it is, as in history.'}
        since: *time
        waitsFor: {type: string, enum: [call, capacity, timer, retry, event, child, operator, start, queue, turn]}
        until: {<<: *optionalTime, description: When its timer or deadline is due.}
        attempt: {type: [integer, 'null'], description: The attempt that a Retry makes next.}
        child: *optionalText
        events: {type: array, items: *text, description: 'Event types, where `*` stands for any.'}
        needs: {type: array, items: {type: object}, description: The filters that have no event yet.}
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
                 eventUnread, compensated, compensationSkipped, dequeued, migrated, rerun, replied, dropped,
                 restarted, progress, unknown]
          description: '`unknown` is what only a later release knows.'
        task: {<<: *optionalText, description: "The task's path, or null for the instance as a whole."}
        activity: *optionalText
        data:
          description: >-
            Without `full`, large data is cut to `{"truncated": BYTES, "start": TEXT}`. What a task keeps out of
            history is `{"hidden": true}`.
        input: {description: "The task's input, if no data is that."}
        context: {description: '`$context` after a top-level task, if it has changed.'}
        by: {type: string, description: Whose token caused it.}
        activation:
          <<: *optionalCount
          description: The run of the task that this is about; 0 is the instance itself. Null in stored format 1.
        parent: {<<: *optionalCount, description: The activation of the task around it.}
        index: {<<: *optionalCount, description: "Which item of the parent's `for`, or event of its `foreach`, it runs for."}
        attempt: {<<: *optionalCount, description: Which attempt of the parent's Retry it runs in.}

    Run:
      type: object
      description: One run of an id, and no later one.
      additionalProperties: false
      required: [id, createdAt]
      properties: {id: *text, createdAt: *time}

    Affected:
      type: object
      required: [ids, runs, skipped, notes, next]
      properties:
        ids: *texts
        runs: *runs
        skipped:
          description: Those that were selected, and that the action does not apply to.
          type: array
          items: {type: object, required: [reason, count], properties: {reason: *text, count: *count}}
        notes: *texts
        next: *next

    Migrated:
      type: object
      required: [ids, runs, deployments, current, pending, refused, next]
      properties:
        ids: {<<: *texts, description: 'Those that have moved, or with `dryRun` would.'}
        runs: *runs
        deployments: {<<: *texts, description: The digests of the deployments that they move to.}
        current: {<<: *count, description: How many have the newest deployment already.}
        pending: {<<: *texts, description: 'Those that fit, and move when a host next runs them.'}
        refused:
          description: Those that do not fit. They are untouched.
          type: array
          items: {type: object, required: [reason, ids], properties: {reason: *text, ids: *texts}}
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
        id: *filled
        source: *filled
        type: *filled
        subject: *text
        data: {}

    Receipt:
      type: object
      required: [id, duplicate, recipients]
      properties:
        id: *text
        duplicate: *boolean
        recipients: *count
        instance: {type: string, description: 'For an event that may start an instance, its id.'}
        started: {type: boolean, description: Whether this event started it.}

    Token:
      type: object
      required: [id, name, role, tenant, workflows, createdAt, expiresAt]
      properties:
        id: *text
        name: *optionalText
        role: *role
        tenant: *text
        workflows: *opened
        activities: {type: array, items: *text, description: What a worker may offer.}
        createdAt: *time
        expiresAt: *optionalTime

    Workflow:
      type: object
      required: [namespace, name, version, latest, project, deployment, deployedAt, title, summary, inputSchema,
                 schedule]
      properties:
        namespace: *text
        name: *text
        version: *text
        latest: {type: boolean, description: Whether a start that names no version gets this one.}
        project: *text
        deployment: *text
        deployedAt: *time
        title: *optionalText
        summary: *optionalText
        inputSchema: &jsonSchema {type: [object, boolean, 'null']}
        schedule: {type: [object, 'null'], description: 'Its `schedule`, if that is in force.'}

    Schedule:
      type: object
      required: [workflow, id, state, schedule, timezone, nextRun]
      properties:
        workflow: {type: string, description: '`NAMESPACE.NAME`'}
        id: {type: string, description: 'The id of the instance that keeps it, which takes actions.'}
        state: {type: string, enum: [active, paused, stopped]}
        schedule: {description: The workflow's `schedule`.}
        timezone: *text
        nextRun: *optionalTime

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
          additionalProperties: {$ref: '#/components/schemas/ComponentFile'}
        documents:
          description: The text of each OpenAPI document, by the `endpoint` that workflows name it with.
          type: object
          additionalProperties: {type: string}
        workers:
          description: The activities that workers supply, by name.
          type: object
          additionalProperties:
            type: object
            properties: {timeout: *optionalText, throttle: {$ref: '#/components/schemas/Throttle'}}
        name:
          <<: *optionalText
          description: Its project. The next bundle of this name removes the workflows that it no longer has.
        partial: {<<: *flag, description: 'It is only some of its project, and removes nothing.'}
        unnamed:
          description: Where a bundle with no `name` comes from, which decides how its project is told from others.
          enum: [project, application, bundle, null]
        withoutSchedules: {<<: *flag, description: Leaves all schedules as they are.}

    Deployment:
      type: object
      required: [digest, project, workflows, components, changes]
      properties:
        digest: {type: string, description: The same for the same content.}
        workflows: {<<: *texts, description: As `NAMESPACE.NAME@VERSION`.}
        project: {type: string, description: One that has no name is described in brackets.}
        components: *texts
        changes: *changes
        stoppedSchedules: {<<: *texts, description: The ids of its schedules that stay stopped until they are resumed.}

    Change:
      type: object
      required: [change, subject, name, detail, liveInstances]
      properties:
        change: {type: string, enum: [added, changed, removed]}
        subject: {type: string, enum: [workflow, schedule, component, grant]}
        name: *text
        detail: {<<: *optionalText, description: "A schedule's times, or what is granted."}
        liveInstances: {<<: *count, description: The instances that it concerns and that have not ended.}

    PastDeployment:
      type: object
      required: [digest, project, deployedAt, by, inForce, rolledBack, workflows, liveInstances]
      properties:
        digest: *text
        project: *text
        deployedAt: *time
        by: {<<: *optionalText, description: Whose token made it.}
        inForce: *boolean
        rolledBack: *boolean
        workflows: *texts
        liveInstances: {<<: *count, description: 'Its instances that are unfinished, or can be resumed.'}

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
        host-functions: *texts
        key-value: {<<: *texts, description: Buckets.}
        config: {type: object, additionalProperties: *text}
        reuse: {<<: *flag, description: Whether a sandbox serves call after call.}
        schedules: {<<: *flag, description: Whether its workflows in code may have schedules.}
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
      required: [name, project, digest, settings, interface]
      properties:
        project: *text
        name: *text
        digest: {type: string, description: The SHA-256 of its bytes.}
        settings: {$ref: '#/components/schemas/ComponentSettings'}
        interface: {$ref: '#/components/schemas/Interface'}

    ComponentFile:
      type: object
      additionalProperties: false
      required: [bytes]
      properties:
        bytes: {type: string, contentEncoding: base64, contentMediaType: application/wasm}
        file: {<<: *optionalText, description: For messages.}
        settings: {$ref: '#/components/schemas/ComponentSettings'}

    Interface:
      type: object
      required: [functions, imports, grants, wants]
      properties:
        functions: {type: array, items: {$ref: '#/components/schemas/Function'}}
        workflows: {type: array, items: {type: object}, description: What it says of its workflows in code.}
        imports: *texts
        grants: {<<: *texts, description: The kinds of grant that it can use.}
        hostFunctions: {<<: *texts, description: Those that it imports through WIT.}
        wants:
          description: What it would like to be granted, in its own words. That grants nothing.
          type: array
          items:
            type: object
            required: [kind, name, reason]
            properties:
              kind: {type: string, enum: [origin, secret, database, setting, host-function]}
              name: *text
              reason: *optionalText

    Tenant:
      type: object
      required: [name, settings, isBeingDeleted]
      properties:
        name: *text
        settings: {oneOf: [{$ref: '#/components/schemas/TenantSettings'}, {type: 'null'}]}
        isBeingDeleted: *boolean

    TenantSettings:
      type: object
      additionalProperties: false
      properties:
        allow-http: {<<: *texts, description: '`https://*` is every public origin.'}
        host-functions: *texts
        databases: *texts
        secrets:
          type: object
          additionalProperties:
            type: object
            additionalProperties: false
            properties:
              value: {type: string, description: 'Never shown. Without it the stored one stays, or the provider is asked.'}
              origins: *texts
              header: *optionalText
              reveal: *flag
        live-instances: &quota {type: [integer, 'null'], minimum: 0}
        concurrent-calls: *quota
        state-size: *optionalText
        stored-size: {<<: *optionalText, examples: [10GiB]}
        call-memory: *optionalText
        call-timeout: *optionalText

    Usage:
      type: object
      required: [calls, cpuMicroseconds, saves, storedBytes, plugins]
      properties:
        <<: &amounts {calls: *count, cpuMicroseconds: *count, saves: *count, storedBytes: *count}
        plugins: {type: object, additionalProperties: {type: object, properties: *amounts}}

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
      required: [id, epoch, startedAt, leaseUntil, loaded, live, load]
      properties:
        id: *text
        epoch: {<<: *count, description: Higher with each start.}
        startedAt: *time
        leaseUntil: *time
        loaded: *count
        live: {type: boolean, description: Whether its lease holds.}
        load:
          description: What it said at its last renewal, if it is live.
          anyOf: [{$ref: '#/components/schemas/Load'}, {type: 'null'}]

    Load:
      type: object
      required: [hostId, hasLease, isShuttingDown, loaded, running, instanceBytes, memoryBudget, freeSandboxSlots,
                 gates, troubles, counters]
      properties:
        hostId: *text
        hasLease: *boolean
        isShuttingDown: *boolean
        loaded: {<<: *count, description: The instances in its memory.}
        running: {<<: *count, description: Those of them that are at work.}
        instanceBytes: {<<: *count, description: About how much memory they take.}
        memoryBudget: {<<: *count, description: In bytes.}
        freeSandboxSlots: *count
        workers:
          type: array
          items:
            type: object
            required: [name, tenant, activities, capacity, calls, since]
            properties: {name: *text, tenant: *text, activities: *texts, capacity: *count, calls: *count, since: *time}
        troubles:
          description: What is wrong with it now.
          type: array
          items:
            type: object
            required: [kind, message, since, stopsWork]
            properties: {kind: *troubleKind, message: *text, since: *time, stopsWork: *boolean}
        gates:
          type: array
          items:
            allOf:
              - *throttle
              - required: [name, running, queued, breakerOpen]
                properties: {name: *text, running: *count, queued: *count, breakerOpen: *boolean}
        counters: {type: object, additionalProperties: *count, description: What it has done since it started.}
