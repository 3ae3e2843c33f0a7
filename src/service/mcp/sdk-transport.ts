import { localToken, type Message } from "./message.ts";
import type { Origin } from "./recorded-call.ts";

interface AuthInfo {
  token?: string;
}

/** What an SDK's transport passes along with a message. */
export interface Extra {
  authInfo?: AuthInfo;
  /** 1.x. */
  requestInfo?: { headers: Record<string, string | string[] | undefined> };
  /** 2.x. */
  request?: Request;
}

export interface SdkTransport {
  sessionId?: string;
  start(): Promise<void>;
  send(message: Message, options?: unknown): Promise<void>;
  onmessage?(message: Message, extra?: Extra): void;
  onclose?(): void;
  onerror?(error: Error): void;
  handleRequest?(request: Request, options?: { authInfo?: AuthInfo }): Promise<Response>;
  /** Inside a Streamable HTTP transport for Node. */
  _webStandardTransport?: SdkTransport;
}

interface Source extends Origin {
  overHttp: boolean;
  /** Aborted when the HTTP client hangs up. */
  signal?: AbortSignal;
  /** What the server is to be given. */
  extra?: Extra;
}

const HTTP_METHODS = ["handleRequest", "handleMessage", "handlePostMessage"];

/** Stands in for `authInfo`, which is all that 1.x carries from an HTTP request to its messages. */
class Carrier implements AuthInfo {
  declare token?: string;
  readonly signal: AbortSignal;
  readonly authInfo: AuthInfo | undefined;

  constructor(signal: AbortSignal, authInfo: AuthInfo | undefined) {
    this.signal = signal;
    this.authInfo = authInfo;
  }
}

/** 1.x tells a server nothing when an HTTP client hangs up. After this, `sourceOf` has the signal. */
export function carrySignals(transport: SdkTransport): void {
  const web = transport._webStandardTransport ?? transport;
  // 2.x passes the request itself, and reads `authInfo` for its scope checks.
  if (!("_streamMapping" in web) || "setSupportedProtocolVersions" in web) return;
  const handle = web.handleRequest?.bind(web);
  if (!handle) return;
  web.handleRequest = (request, options) =>
    handle(request, { ...options, authInfo: new Carrier(request.signal, options?.authInfo) });
}

export function sourceOf(transport: SdkTransport, message: Message, given: Extra | undefined): Source {
  const carrier = given?.authInfo instanceof Carrier ? given.authInfo : undefined;
  const extra = carrier ? { ...given, authInfo: carrier.authInfo } : given;
  const { authInfo, request, requestInfo } = extra ?? {};
  const session = transport.sessionId;
  const overHttp =
    Boolean(authInfo ?? request ?? requestInfo) || HTTP_METHODS.some((name) => name in transport);
  if (!overHttp) return { overHttp, extra, session, token: localToken(message) };
  const header = (name: string): string | undefined =>
    request?.headers.get(name) ?? requestInfo?.headers[name]?.toString();
  return {
    overHttp,
    extra,
    session,
    // Where the author's middleware accepted a credential, that one authorised the call.
    token: authInfo?.token ?? header("authorization"),
    traceparent: header("traceparent"),
    signal: carrier?.signal ?? request?.signal,
  };
}
