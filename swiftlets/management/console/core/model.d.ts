// The part of admin.proto that the console uses, as api.js decodes it: counts are numbers, ids are strings.

export interface Session {
  router: string;
  user: string | null;
  mayLogIn: boolean;
}

export interface Queue {
  name: string;
  messages: number;
  bytes: number;
  inFlight: number;
  consumers: number;
  full: boolean;
  movedTo?: string;
  paused: boolean;
  oldestAgeMs?: number;
  enqueued: number;
  dequeued: number;
}

export interface Router {
  name: string;
  reachable: boolean;
  path: string[];
  via?: string;
}

export interface Connector {
  name: string;
  url: string;
  peer?: string;
  lastPeer?: string;
  error?: string;
  sinceMs?: number;
}

export interface Link {
  peer: string;
  cost: number;
  bytesSent: number;
  controlBytesSent: number;
}

export interface Backlog {
  target: string;
  messages: number;
  oldestAgeMs?: number;
}

export interface Status {
  name: string;
  version: string;
  startedMs: number;
  nowMs: number;
  troubles: string[];
  links: Link[];
  connectors: Connector[];
  backlogs: Backlog[];
  queues: number;
  messages: number;
  enqueued: number;
  dequeued: number;
  deadLetters: number;
  connections: number;
}

export interface SurveyedRouter {
  name: string;
  state: string;
  status?: Status;
  error?: string;
}

export interface Lane {
  target: string;
  queue?: string;
  persistent: boolean;
  messages: number;
  bytes: number;
  waitingFor?: string;
  parked: number;
  oldestAgeMs?: number;
  lastAcknowledgedMs?: number;
}

export interface ParkedLane {
  origin: string;
  target: string;
  queue?: string;
  messages: number;
  bytes: number;
  waitingFor: string;
}

export interface Topic {
  name: string;
  global: boolean;
  subscriptions: number;
  messages: number;
  routers: string[];
}

export interface Subscription {
  id: string;
  pattern: string;
  name?: string;
  clientId?: string;
  selector?: string;
  durable: boolean;
  shared: boolean;
  consumers: number;
  messages: number;
  bytes: number;
  inFlight: number;
  slow: boolean;
  paused: boolean;
  oldestAgeMs?: number;
  unattendedMs?: number;
}

export interface Consumer {
  address: string;
  subscription?: string;
  selector?: string;
  clientId?: string;
  connection?: string;
  browser: boolean;
  credit: number;
  inFlight: number;
}

export interface Connection {
  id: string;
  protocol: string;
  peer: string;
  user?: string;
  clientId?: string;
  tls: boolean;
  sinceMs: number;
}

export interface Name {
  name: string;
  type: string;
  address: string;
  router: string;
  source: string;
  claimants: string[];
}

export interface Replication {
  name: string;
  target: string;
  state: string;
  entries: number;
  lastError?: string;
  clashes: string[];
}

export interface Bridge {
  name: string;
  mode: string;
  local?: string;
  other?: string;
  driver?: string;
  state: string;
  cause?: string;
  waiting?: number;
  sent?: number;
  fetched?: number;
  oldestAgeMs?: number;
  lastAcknowledgedMs?: number;
}

export type Source = { queue: string } | { subscription: string };
export type Selection = Source & { selector: string; numbers?: string[]; limit?: number };

export interface Message {
  number: string;
  bytes: number;
  headers: Record<string, string>;
  properties: Record<string, string>;
  bodyType: string;
  body: string;
  bodyIsCut: boolean;
  deadReason?: string;
  deadOrigin?: string;
  deadDestination?: string;
}

export interface Changed {
  messages: number;
  kept: number;
  reasons: string[];
  stopped: boolean;
}

export interface Finding {
  router: string;
  cause: string;
  text: string;
  advice: string;
  inTheWay: boolean;
  messages: number;
  oldestAgeMs?: number;
}

export interface Hop {
  router: string;
  roundTripUs?: number;
  error?: string;
}

export interface Answers {
  BrowseMessages: { messages: Message[]; hasMore: boolean };
  GetStatus: Status;
  ListBridges: { bridges: Bridge[] };
  ListConnections: { connections: Connection[] };
  ListConsumers: { consumers: Consumer[] };
  ListDrops: { drops: { reason: string; messages: number }[] };
  ListLanes: { lanes: Lane[] };
  ListNames: { names: Name[]; missingRouters: string[] }[];
  ListParked: { lanes: ParkedLane[] };
  ListQueues: { queues: Queue[] };
  ListReplications: { replications: Replication[] };
  ListRouters: { routers: Router[] };
  ListSubscriptions: { subscriptions: Subscription[] };
  ListTopics: { topics: Topic[] };
  MoveMessages: Changed;
  PauseQueue: object;
  Ping: { hops: Hop[] };
  PurgeMessages: Changed;
  ReplayMessages: Changed;
  SurveyNetwork: { routers: SurveyedRouter[] };
  Why: { address: string; findings: Finding[] };
}
