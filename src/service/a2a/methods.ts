import {
  AgentCard,
  CancelTaskRequest,
  DeleteTaskPushNotificationConfigRequest,
  GetExtendedAgentCardRequest,
  GetTaskPushNotificationConfigRequest,
  GetTaskRequest,
  ListTaskPushNotificationConfigsRequest,
  ListTaskPushNotificationConfigsResponse,
  ListTasksRequest,
  ListTasksResponse,
  Message,
  SendMessageRequest,
  StreamResponse,
  SubscribeToTaskRequest,
  Task,
  TaskPushNotificationConfig,
} from "@a2a-js/sdk";
import type { A2ARequestHandler as Handler } from "@a2a-js/sdk/server";

/** Converts between the SDK's objects and A2A's JSON. */
export interface Codec<T> {
  toJSON(value: T): unknown;
  fromJSON(json: unknown): T;
}

export interface Method<Params, Result> {
  /** Its JSON-RPC name, whichever binding carried the call. */
  name: string;
  params: Codec<Params>;
  /** For a stream, that of one event. */
  result: Codec<Result>;
}

type ResultOf<Returned> = Returned extends AsyncGenerator<infer Event> ? Event : Awaited<Returned>;

type Methods = {
  [Name in Exclude<keyof Handler, "getAgentCard">]: Method<
    Parameters<Handler[Name]>[0],
    ResultOf<ReturnType<Handler[Name]>>
  >;
};

const MessageOrTask: Codec<Message | Task> = {
  toJSON: (value) =>
    "messageId" in value ? { message: Message.toJSON(value) } : { task: Task.toJSON(value) },
  fromJSON(json) {
    const { message, task } = json as { message?: unknown; task?: unknown };
    return message ? Message.fromJSON(message) : Task.fromJSON(task);
  },
};

/** The REST binding turns a missing `includeArtifacts` into false, so false counts as missing on every binding. */
const ListTasksParams: Codec<ListTasksRequest> = {
  ...ListTasksRequest,
  toJSON: (params) =>
    ListTasksRequest.toJSON({ ...params, includeArtifacts: params.includeArtifacts || undefined }),
};

const Nothing: Codec<void> = { toJSON: () => null, fromJSON: () => {} };

function method<Params, Result>(
  name: string,
  params: Codec<Params>,
  result: Codec<Result>,
): Method<Params, Result> {
  return { name, params, result };
}

/** By the name that `A2ARequestHandler` gives each. */
export const METHODS: Methods = {
  sendMessage: method("SendMessage", SendMessageRequest, MessageOrTask),
  sendMessageStream: method("SendStreamingMessage", SendMessageRequest, StreamResponse),
  resubscribe: method("SubscribeToTask", SubscribeToTaskRequest, StreamResponse),
  getTask: method("GetTask", GetTaskRequest, Task),
  listTasks: method("ListTasks", ListTasksParams, ListTasksResponse),
  cancelTask: method("CancelTask", CancelTaskRequest, Task),
  getAuthenticatedExtendedAgentCard: method("GetExtendedAgentCard", GetExtendedAgentCardRequest, AgentCard),
  createTaskPushNotificationConfig: method(
    "CreateTaskPushNotificationConfig",
    TaskPushNotificationConfig,
    TaskPushNotificationConfig,
  ),
  getTaskPushNotificationConfig: method(
    "GetTaskPushNotificationConfig",
    GetTaskPushNotificationConfigRequest,
    TaskPushNotificationConfig,
  ),
  listTaskPushNotificationConfigs: method(
    "ListTaskPushNotificationConfigs",
    ListTaskPushNotificationConfigsRequest,
    ListTaskPushNotificationConfigsResponse,
  ),
  deleteTaskPushNotificationConfig: method(
    "DeleteTaskPushNotificationConfig",
    DeleteTaskPushNotificationConfigRequest,
    Nothing,
  ),
};

/** A copy to hash and to send. The executor may go on changing its own while the receipt is written. */
export function snapshot<T>(codec: Codec<T>, value: T): T {
  return codec.fromJSON(JSON.parse(JSON.stringify(codec.toJSON(value))));
}
