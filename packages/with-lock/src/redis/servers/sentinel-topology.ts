import { ignore } from '../../common/ignore.js';
import type { ConnectionOptions } from '../client/client-options.js';
import { isForbidden } from '../client/errors.js';
import { Problem } from '../client/problems.js';
import type { Limitation } from './limitation.js';
import { OVERLAP, PrimaryProof, UNPROVEN } from './primary-proof.js';
import { SentinelVoters } from './sentinel-voters.js';
import type { Confirmed, Server } from './server.js';
import { SingleTopology } from './single-topology.js';
import type { TopologyListener } from './topology.js';

const NO_WAIT =
  'Redis refuses WAIT, so no lock is granted or renewed while most Sentinels are away.';

const RESET_ADVICE =
  '. The Sentinels list others that are down. If those are gone for good, run SENTINEL RESET on each that is left';

/** A Sentinel set, whose primary ioredis finds at each connect. */
export class SentinelTopology extends SingleTopology {
  override readonly overlap = OVERLAP;
  private readonly voters: SentinelVoters;
  private readonly proof: PrimaryProof;
  /** The Sentinels gave no proof in time. Until they give one again, the replicas are asked at once. */
  private sentinelsAreSilent = false;
  private refusesWait = false;

  constructor(options: ConnectionOptions, redisTimeout: number, listener: TopologyListener) {
    super(options, redisTimeout, {
      ...listener,
      up: (server) => {
        const refused = (error: unknown): void => {
          this.refusesWait = isForbidden(error);
          if (this.refusesWait) listener.limitationFound();
        };
        // Tries `WAIT` now, so that a refusal is in the boot log and not first met in an outage.
        server.connection.call('wait', ['0', '1'], { replied: ignore, failed: refused });
        listener.up(server);
      },
    });
    this.voters = new SentinelVoters(options, redisTimeout, {
      answered: () => this.proof.review(),
      newPrimary: (address) => this.moveTo(address),
    });
    this.proof = new PrimaryProof(this.voters, redisTimeout / 4);
  }

  /** With no proof from the Sentinels, asks the replicas. If all still follow, none was promoted. */
  override provePrimary(server: Server, confirmed: Confirmed): void {
    const { socket } = server;
    const askReplicas = (): void =>
      server.awaitReplicas(this.voters.replicas, socket, (failure) =>
        confirmed(failure && this.unproven(failure)),
      );
    if (this.proof.isFresh(server)) {
      this.sentinelsAreSilent = false;
      return confirmed(undefined);
    }
    if (this.sentinelsAreSilent && !this.refusesWait) return askReplicas();
    this.proof.require(server, (failure) => {
      this.sentinelsAreSilent = failure !== undefined;
      if (failure) askReplicas();
      else confirmed(undefined);
    });
  }

  override limitations(): Limitation[] {
    return this.refusesWait ? [{ kind: 'refused command', text: NO_WAIT }] : [];
  }

  override setIdle(isIdle: boolean): void {
    this.voters.setIdle(isIdle);
  }

  override close(): void {
    super.close();
    this.voters.close();
  }

  private unproven(ofReplicas: Error): Problem {
    const advice = this.voters.someAreDown ? RESET_ADVICE : '';
    return new Problem('unproven', `${UNPROVEN}. ${ofReplicas.message}${advice}`);
  }

  /** Reconnects, unless we have that primary already: each Sentinel reports the same failover. */
  private moveTo(primary: string): void {
    const { connection, outage, address } = this.server;
    if (outage || address !== primary)
      connection.reset(new Error('Sentinel has named a new primary'));
  }
}
