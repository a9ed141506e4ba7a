"""The names of the ledger's keys. The scripts build the same names with their own `key()`.

Stored names never change, so some are older than the words that the code uses:

- ESTATE is one account of one cloud (`Target.account_key`).
  The account `-` has the stacks that are in none. For an object key that begins with `-/`, it
  also has the `owners`, `within`, `intents` and `written` of every account.
- LANE is the same with `read-only` or `read-write`: what a worker must serve to take a run.
  A run that needs no key is in the lane of `-`, whatever its ESTATE.
  A guarded write is in a lane of its guard's own, with `guard:ID` for the mode.
- SCOPE is a stack, or an action's subject. Its unfinished runs form a line.
- A schedule's slot is a time at which it is due.
- A straggler is a copy of a resent write that may still be on its way.

| Key                            | Type   | Holds                                                 |
|--------------------------------|--------|-------------------------------------------------------|
| format                         | string | The version of this layout                            |
| serial                         | string | How many runs have started                            |
| run:ID                         | hash   | A run: request, target, state, plan summary           |
| op:ID:N, op:ID:plan            | hash   | An operation: definition, progress, intent, lease     |
| events:ID                      | list   | A run's history                                       |
| timers:ID                      | zset   | When each of a run's operations is next due           |
| due:LANE                       | zset   | When each run of a lane is next due                   |
| lanes, estates, schedules      | set    | Each of these that the ledger has seen                |
| runs, runs-in:STATE, runs-of:X | zset   | Run ids by `serial`                                   |
| dry-runs                       | zset   | The ids of runs that only plan, by time               |
| line:SCOPE                     | list   | The unfinished runs, in order                         |
| children:ID                    | set    | The runs that a rollout's pause and cancel reach      |
| request:KEY                    | string | The run that a caller's idempotency key started       |
| request-keys:ID                | set    | The idempotency keys that lead to a run               |
| lock:ESTATE:MODE:NAME          | hash   | The runs that hold a lock                             |
| lock-freed:ESTATE:MODE:NAME    | string | When it was last released                             |
| lock-queue:ESTATE:MODE:NAME    | zset   | The runs that wait for it, and until when             |
| last-ended:ESTATE:SCOPE        | string | When a run of that line last stopped working          |
| rules:CLOUD                    | hash   | The approval rules in force                           |
| rule-changes:CLOUD             | list   | Who changed them, when and how                        |
| write-locks:ESTATE             | hash   | The one operation that may write to an object         |
| waiters:NAME                   | set    | Who to wake when a lock or a stack comes free         |
| intents:ESTATE                 | hash   | The operation with an open write, by object key       |
| unsettled:SCOPE                | set    | The line's operations that have an open write         |
| written:ESTATE:KEY             | hash   | Until when reads may predate an operation's write     |
| stragglers:ESTATE:PATH         | hash   | Until when a resent write may land. PATH may be a key |
| owners:ESTATE                  | hash   | Stack and address, by object key                      |
| objects:ESTATE:STACK           | hash   | Object keys and ids, by address                       |
| resources:ESTATE:STACK         | hash   | Last applied spec and outputs, by address             |
| within:ESTATE:CONTAINER        | set    | The keys that deleting an object takes with it        |
| stacks:ESTATE                  | hash   | Each stack's outputs, in template form                |
| asleep:ESTATE:CLUSTER          | hash   | The sizes to wake a cluster with, by object key       |
| guarded-runs                   | hash   | The guard of each guarded write that has not ended    |
| changes                        | stream | Changes of run state, for notifications               |
| ping:NONCE                     | list   | The workers that have answered one ping               |
| surveys:LANE                   | list   | The questions about clusters that await a worker      |
| survey:ID                      | string | One of them, while its answer is wanted               |
| survey:ID:replies              | list   | What the worker has found since the asker last looked |
| chat-message:ID:CHANNEL        | hash   | The chat message that shows a run in a channel        |
| chat-message:ID:CHANNEL:turn   | string | That a process is updating it                         |
| chat-message:ID:CHANNEL:notified | hash | The notification that follows a rollout               |
| chat-messages                  | set    | The keys of those that are being kept current         |
| destinations                   | hash   | How far each destination has read `changes`           |
| outbox:DEST                    | hash   | Undelivered messages                                  |
| outbox-due:DEST                | zset   | When each is next tried                               |
| schedule:LANE:NAME             | hash   | The time up to which a schedule's slots are done      |
| slots:LANE:NAME                | list   | What became of its latest slots                       |
| told:DIGEST                    | string | That a slot's notice has been given                   |
| stranded:CLOUD                 | hash   | Since when each run has had no worker, or `told`      |
| recent-accounts:LANE           | zset   | Until when each account counts as one of several      |
| workers                        | hash   | The workers that are alive                            |
| worker-has:NAME                | hash   | The version of each kind and action of a worker       |
| worker-format:NAME             | string | The format that a worker reads, if it is above 1      |
| present:NAME                   | string | That a worker listens on the channel of this name     |
| durations:ESTATE:WAIT          | list   | How long that sort of wait has lately taken           |
| replication                    | hash   | The replicas that were seen, and the primary's id     |
| logins, sign-in-links          | hash   | The console's, by the hash of each, with their ends   |
| consoles                       | hash   | Where each API that is running can be reached         |
| people                         | hash   | The name of each OIDC user, by issuer and subject     |
| people-names                   | set    | Those names, in lower case                            |
| click:DIGEST                   | string | That a form of the console has just been sent         |
| counters                       | hash   | Metrics                                               |
| rate:NAME                      | list   | The times of the latest calls under a rate limit      |
"""

FORMAT = 2
PREFIX = "moorage:"


def key(*parts: object) -> str:
    return PREFIX + ":".join(map(str, parts))
