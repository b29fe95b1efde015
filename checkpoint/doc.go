// Package checkpoint holds the restart state of a job: its journal, its
// positions, and the stores that keep journals.
//
// # The promise
//
// At every instant a PostgreSQL target holds the effect of exactly the first N
// records of its input, as if they were applied one at a time. N is the
// target's Position. Since a Position says nothing of how the records got
// there, any operator can carry on from any other.
//
// # Invariants
//
//  1. A position commits in the transaction of the records that it counts, by
//     a compare-and-set on the position before. So blocks commit in order and
//     at most once.
//  2. That transaction holds a lock on the job's owner row and checks its
//     token. A new launch changes the token, so its predecessor can commit
//     nothing more. A process never takes back a job that it has lost.
//  3. Where journal and position disagree, the position is right. The journal
//     has only a copy, except for targets without transactions, whose position
//     it is. A journal too old to know a position's rules and inputs is refused.
//  4. The journal lists an input before any block of it is handed to a target,
//     so every position points into the list.
//  5. An input is archived only behind every target's position, and its place
//     in the archive is in the journal before it moves. Whatever is lost, it
//     can be found and read again. If the journal can be lost with the target,
//     the place is also logged in the archive.
//  6. After any doubt, such as a lost reply to COMMIT, nothing is assumed: the
//     process ends its own leftover transactions and reads every position.
//  7. A run ends in this order: journal complete, history, positions removed
//     and owner marked finished, summary, journal removed. From each of these
//     states the same command finishes the ending and loads nothing.
//  8. A table's load history commits with the position, and says which inputs
//     the table has. What it decides for an input is in the journal's list. A
//     commit fails if another run has loaded the same file since that decision,
//     or if the table is no longer the one that the position counts.
//
// The obvious design, a barrier that drains all connections and then writes a
// checkpoint file, was dropped: the file cannot commit with the data, so a
// crash between the two doubles records, and the barrier idles the server.
package checkpoint
