"""The names of the ledger's keys. The scripts build the same names with their own `key()`.

| Key                              | Type   | Holds                                             |
|----------------------------------|--------|---------------------------------------------------|
| format                           | string | The version of this layout                        |
| run:ID                           | hash   | A run: request, target, state, plan summary       |
| op:ID:N, op:ID:plan              | hash   | An operation: definition, progress, intent, lease |
| events:ID                        | list   | A run's history                                   |
| timers:ID                        | zset   | When each of a run's operations is next due       |
| due:LANE, lanes                  | zset   | When each run of a target is next due             |
| runs, runs-in:STATE, runs-of:X   | zset   | Run ids by `serial`; `dry-runs` by time           |
| line:SCOPE                       | list   | A stack's unfinished runs, in order               |
| request:KEY, request-keys:ID     | string | The run that a caller's idempotency key started   |
| lock:ESTATE:MODE:NAME            | hash   | The runs that hold a lock                         |
| lock-freed:ESTATE:MODE:NAME      | string | When it was last released                         |
| lock-queue:ESTATE:MODE:NAME      | zset   | The runs that wait for it, and until when         |
| last-ended:ESTATE:SCOPE          | string | When a run of that line last stopped working      |
| rules:CLOUD                      | hash   | The approval rules in force                       |
| rule-changes:CLOUD               | list   | Who changed them, when and how                    |
| write-locks:ESTATE               | hash   | The one operation that may write to an object     |
| waiters:NAME                     | set    | Who to wake when a lock or a stack comes free     |
| intents:ESTATE, unsettled:SCOPE  | hash   | The operation with an open write, by object key   |
| written:ESTATE:KEY               | hash   | Until when reads may predate an operation's write |
| stragglers:ESTATE:PATH           | hash   | Until when a write that was resent may still land |
| owners:ESTATE                    | hash   | Stack and address, by object key                  |
| objects:ESTATE:STACK             | hash   | Object keys and ids, by address                   |
| resources:ESTATE:STACK           | hash   | Last applied spec and outputs, by address         |
| within:ESTATE:CONTAINER          | set    | The keys that deleting an object takes with it    |
| stacks:ESTATE, estates           | hash   | Each stack's outputs, in template form            |
| changes                          | stream | Changes of run state, for notifications           |
| ping:NONCE                       | list   | The workers that have answered one ping           |
| chat-messages, chat-message:ID:C | hash   | The Slack message that shows a run in a channel   |
| destinations                     | hash   | How far each destination has read `changes`       |
| outbox:DEST, outbox-due:DEST     | hash   | Undelivered messages, and when each is next tried |
| schedule:LANE:NAME, schedules    | hash   | The time up to which a schedule's slots are done  |
| slots:LANE:NAME                  | list   | What became of its latest slots                   |
| stranded:CLOUD                   | hash   | Since when each run has had no worker, or `told`  |
| told:DIGEST                      | string | That a slot's notice has been given               |
| recent-accounts:LANE             | zset   | Until when each counts as one of several          |
| workers, counters, rate:NAME     |        | Who is alive, metrics, the rate limit's window    |
"""

FORMAT = 1
PREFIX = "moorage:"


def key(*parts: object) -> str:
    return PREFIX + ":".join(map(str, parts))
