openapi: 3.1.0
info:
  title: Sello log
  version: 0.2.0
  description: >-
    A witnessed, append-only log of Sello receipts. A client believes no answer until it has checked
    the proofs, as log-format.md describes. log-api.md lists the error codes. Base64 is the standard
    alphabet with padding, and times are Unix milliseconds, unless a field says otherwise.
  license: { name: Apache-2.0, identifier: Apache-2.0 }
servers:
  - url: https://log.example/api
    description: The log's canonical URL, or the endpoint that a policy gives it.

paths:
  /entries:
    post:
      operationId: appendOne
      summary: Append one envelope. Equal envelopes are one entry.
      requestBody:
        required: true
        content:
          application/cose: {}
          application/json:
            schema:
              type: object
              required: [envelope]
              properties:
                envelope: { type: string, contentEncoding: base64url }
                logUrl: { type: string, description: "If present, this log's canonical URL." }
                integratedTime: { description: Ignored. }
      responses:
        "200":
          description: Stored, and proven under a witnessed checkpoint.
          content: { application/json: { schema: { $ref: "#/components/schemas/Entry" } } }
        "202":
          description: Stored, but no quorum has answered. `proof` is null; send it again later.
          content: { application/json: { schema: { $ref: "#/components/schemas/Entry" } } }
        "400": { $ref: "#/components/responses/Problem" }
        "403": { $ref: "#/components/responses/Problem" }
        "413": { $ref: "#/components/responses/Problem" }
        "415": { $ref: "#/components/responses/Problem" }
        "429": { $ref: "#/components/responses/TryLater" }
        "500": { $ref: "#/components/responses/Problem" }
        "503": { $ref: "#/components/responses/TryLater" }
    get:
      operationId: lookup
      summary: One page of a token reference's receipts, with the proof that none is left out.
      parameters:
        - name: sello_token_ref
          in: query
          required: true
          schema: { type: string, pattern: "^[0-9a-fA-F]{64}$" }
        - name: from
          in: query
          description: Leave out the leaves before this index.
          schema: { $ref: "#/components/schemas/Count" }
        - name: size
          in: query
          description: On a later page, the size of the first page's checkpoint.
          schema: { $ref: "#/components/schemas/Count" }
      responses:
        "200":
          description: The page. A reference with no receipts has one too.
          content: { application/json: { schema: { $ref: "#/components/schemas/LookupPage" } } }
        "400": { $ref: "#/components/responses/Problem" }
        "503": { $ref: "#/components/responses/TryLater" }

  /entries/batch:
    post:
      operationId: appendBatch
      summary: Append up to 4,096 envelopes, or 4 MiB, each judged on its own.
      requestBody:
        required: true
        content:
          application/cbor-seq: {}
      responses:
        "200":
          description: A result for each envelope. `proof` is null only if none was placed.
          content: { application/json: { schema: { $ref: "#/components/schemas/AppendReply" } } }
        "202":
          description: The placed envelopes are stored, but no quorum has answered. `proof` is null.
          content: { application/json: { schema: { $ref: "#/components/schemas/AppendReply" } } }
        "400": { $ref: "#/components/responses/Problem" }
        "413": { $ref: "#/components/responses/Problem" }
        "415": { $ref: "#/components/responses/Problem" }
        "500": { $ref: "#/components/responses/Problem" }
        "503": { $ref: "#/components/responses/TryLater" }

  /private/crowd:
    get:
      operationId: crowd
      summary: Proof that each half of a prefix holds so many token references. See private-lookup.md.
      parameters:
        - name: prefix
          in: query
          required: true
          description: Fewer bits than the index has. It may be empty.
          schema: { type: string, pattern: "^[01]{0,19}$" }
        - name: among
          in: query
          required: true
          schema: { type: integer, minimum: 1, maximum: 1000 }
      responses:
        "200":
          description: The proof, for as many of them as the log can show.
          content: { application/json: { schema: { $ref: "#/components/schemas/Crowd" } } }
        "400": { $ref: "#/components/responses/Problem" }
        "503": { $ref: "#/components/responses/TryLater" }

  /private/entries:
    get:
      operationId: lookupPrefix
      summary: One page of the receipts under a prefix, with the proof that none is left out.
      parameters:
        - name: prefix
          in: query
          required: true
          description: At most as many bits as the index has. It may be empty.
          schema: { type: string, pattern: "^[01]{0,20}$" }
        - name: from
          in: query
          description: Leave out the leaves before this index.
          schema: { $ref: "#/components/schemas/Count" }
        - name: size
          in: query
          description: On a later page, the size of the first page's checkpoint.
          schema: { $ref: "#/components/schemas/Count" }
      responses:
        "200":
          description: The page. It may be empty and still have `next`.
          content: { application/json: { schema: { $ref: "#/components/schemas/PrefixPage" } } }
        "400": { $ref: "#/components/responses/Problem" }
        "503": { $ref: "#/components/responses/TryLater" }

  /checkpoint:
    get:
      operationId: checkpoint
      summary: The newest witnessed checkpoint.
      responses:
        "200": { $ref: "#/components/responses/Checkpoint" }
        "503": { $ref: "#/components/responses/TryLater" }

  /checkpoints:
    get:
      operationId: checkpointCovering
      summary: The earliest kept checkpoint that holds a leaf, with its original cosignatures.
      parameters:
        - name: covering
          in: query
          required: true
          schema: { $ref: "#/components/schemas/Count" }
      responses:
        "200": { $ref: "#/components/responses/Checkpoint" }
        "400": { $ref: "#/components/responses/Problem" }
        "404": { $ref: "#/components/responses/Problem" }
        "503": { $ref: "#/components/responses/TryLater" }

  /tile/{level}/{index}:
    get:
      operationId: tile
      summary: A C2SP tile or entry bundle.
      parameters:
        - name: level
          in: path
          required: true
          schema: { type: string, pattern: "^(entries|[1-6]?[0-9])$" }
        - name: index
          in: path
          required: true
          description: Such as `007`, `x001/000` or `002.p/88`. Its slashes are not escaped.
          schema: { type: string, pattern: "^(x[0-9]{3}/)*[0-9]{3}(\\.p/[1-9][0-9]{0,2})?$" }
      responses:
        "200":
          description: Immutable. An entry bundle is compressed with gzip if the request accepts that.
          content: { application/octet-stream: {} }
        "404": { $ref: "#/components/responses/Problem" }
        "503": { $ref: "#/components/responses/TryLater" }

components:
  responses:
    Checkpoint:
      description: A C2SP signed note, with the log's signature and the cosignatures of a quorum.
      content: { text/plain: {} }
    Problem:
      description: RFC 9457, with a stable code.
      content: { application/problem+json: { schema: { $ref: "#/components/schemas/Problem" } } }
    TryLater:
      description: Send the same request again after the delay.
      headers:
        Retry-After: { required: true, description: Seconds., schema: { type: integer } }
      content: { application/problem+json: { schema: { $ref: "#/components/schemas/Problem" } } }

  schemas:
    Count: { type: integer, minimum: 0, maximum: 9007199254740991 }
    Base64: { type: string, contentEncoding: base64, pattern: "^[A-Za-z0-9+/]*={0,2}$" }
    Hashes: { $ref: "#/components/schemas/Base64", description: "Hashes of 32 bytes, joined." }
    Problem:
      type: object
      required: [type, title, status, code, detail]
      properties:
        type: { const: "about:blank" }
        title: { type: string }
        status: { type: integer }
        code: { type: string }
        detail: { type: string }
    Entry:
      type: object
      required: [logUrl, index, integratedTime, envelope, proof]
      properties:
        logUrl: { type: string }
        index: { $ref: "#/components/schemas/Count" }
        integratedTime:
          type: string
          description: The leaf's time, cut to seconds.
          pattern: "^[0-9]{4}-[0-9]{2}-[0-9]{2}T[0-9]{2}:[0-9]{2}:[0-9]{2}Z$"
        envelope: { type: string, contentEncoding: base64url, pattern: "^[A-Za-z0-9_-]+$" }
        proof:
          oneOf:
            - type: "null"
            - type: object
              required: [checkpoint, path, time]
              properties:
                checkpoint: { type: string }
                path:
                  type: array
                  description: The RFC 6962 audit path, leaf end first.
                  items: { $ref: "#/components/schemas/Base64" }
                time: { $ref: "#/components/schemas/Count", description: The leaf's exact time. }
    AppendReply:
      type: object
      required: [results, proof]
      properties:
        results:
          type: array
          description: One for each envelope, in order.
          items:
            oneOf:
              - type: object
                required: [index, time]
                properties:
                  index: { $ref: "#/components/schemas/Count" }
                  time: { $ref: "#/components/schemas/Count" }
              - type: object
                required: [status, code, message]
                properties:
                  status: { type: integer }
                  code: { type: string }
                  message: { type: string }
                  retryAfterMs: { $ref: "#/components/schemas/Count" }
        proof:
          oneOf:
            - type: "null"
            - type: object
              description: One proof for the distinct placed leaves, in ascending order.
              required: [checkpoint, hashes]
              properties:
                checkpoint: { type: string }
                hashes: { $ref: "#/components/schemas/Hashes" }
    LookupPage:
      type: object
      required: [records, entries, proof]
      properties:
        head:
          type: object
          description: Present unless the request gave a `size`.
          required: [checkpoint, indexLeaf, bucket]
          properties:
            checkpoint: { type: string }
            indexLeaf: { $ref: "#/components/schemas/Base64" }
            bucket:
              type: object
              required: [chain, path]
              properties:
                chain: { $ref: "#/components/schemas/Base64" }
                path: { $ref: "#/components/schemas/Hashes" }
        records: { $ref: "#/components/schemas/Records" }
        entries: { $ref: "#/components/schemas/Leaves" }
        proof: { $ref: "#/components/schemas/PageProof" }
        next: { $ref: "#/components/schemas/Count", description: The `from` of the next page. }
    PrefixPage:
      type: object
      required: [records, entries, proof]
      properties:
        head:
          type: object
          description: Present unless the request gave a `size`.
          required: [checkpoint, indexLeaf, node]
          properties:
            checkpoint: { type: string }
            indexLeaf: { $ref: "#/components/schemas/Base64" }
            node:
              type: object
              description: The prefix's node of the index tree, with its audit path.
              required: [hash, path]
              properties:
                hash: { $ref: "#/components/schemas/Base64" }
                path: { $ref: "#/components/schemas/Hashes" }
        records: { $ref: "#/components/schemas/Records" }
        entries: { $ref: "#/components/schemas/Leaves" }
        proof: { $ref: "#/components/schemas/PageProof" }
        next: { $ref: "#/components/schemas/Count", description: The `from` of the next page. }
    Crowd:
      type: object
      required: [checkpoint, indexLeaf, path, buckets, hashes]
      properties:
        checkpoint: { type: string }
        indexLeaf: { $ref: "#/components/schemas/Base64" }
        path: { $ref: "#/components/schemas/Hashes", description: The index leaf's audit path. }
        buckets:
          type: array
          description: In order. One without records counts as one reference.
          items:
            type: object
            required: [bucket, chain, records]
            properties:
              bucket: { $ref: "#/components/schemas/Count" }
              chain: { $ref: "#/components/schemas/Base64" }
              records: { $ref: "#/components/schemas/Records" }
        hashes:
          { $ref: "#/components/schemas/Hashes", description: "One proof for the chains, in the index tree." }
    Records:
      $ref: "#/components/schemas/Base64"
      description: Items of a token reference (32 bytes) and a leaf index (8), joined.
    Leaves:
      type: array
      items:
        type: object
        required: [index, leaf]
        properties:
          index: { $ref: "#/components/schemas/Count" }
          leaf: { $ref: "#/components/schemas/Base64" }
    PageProof:
      type: object
      required: [leaves, hashes]
      properties:
        leaves:
          $ref: "#/components/schemas/Base64"
          description: Items of a leaf hash (32 bytes) and a leaf index (8), joined.
        hashes: { $ref: "#/components/schemas/Hashes" }
