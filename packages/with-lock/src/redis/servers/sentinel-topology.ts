import { ignore } from '../../ignore.js';
import type { Weakness } from '../../lock/store.js';
import type { ConnectionOptions } from '../client/client-options.js';
import { isForbidden } from '../client/errors.js';
import { Problem } from '../client/problems.js';
import { OVERLAP, PrimaryProof, UNPROVEN } from './primary-proof.js';
import { SentinelVoters } from './sentinel-voters.js';
import type { Confirmed, Server, ServerListener, ServerSettings } from './server.js';
import { SingleTopology } from './single-topology.js';

const NO_WAIT =
  'Redis refuses WAIT, so no lock is granted or renewed while most Sentinels are away.';

const FORGET_THE_DEAD =
  '. The Sentinels list others that are down. If those are gone for good, run SENTINEL RESET on each that is left';

/** A Sentinel set, whose primary ioredis finds at each connect. */
export class SentinelTopology extends SingleTopology {
  override readonly overlap = OVERLAP;
  private readonly voters: SentinelVoters;
  private readonly proof: PrimaryProof;
  /** They gave no proof in time, so calls do not wait for them until they give one again. */
  private sentinelsAreSilent = false;
  private refusesWait = false;

  constructor(options: ConnectionOptions, settings: ServerSettings, listener: ServerListener) {
    super(options, settings, {
      described: (server, socket) => listener.described(server, socket),
      up: (server) => {
        const refused = (error: unknown): void => {
          this.refusesWait = isForbidden(error);
          if (this.refusesWait) listener.weakened();
        };
        server.connection.call('wait', ['0', '1'], ignore, refused);
        listener.up(server);
      },
      down: (server, cause) => listener.down(server, cause),
      staleLogin: (cause) => listener.staleLogin(cause),
      weakened: () => listener.weakened(),
    });
    this.voters = new SentinelVoters(options, settings.redisTimeout, {
      answered: () => this.proof.review(),
      newPrimary: (address) => this.moveTo(address),
    });
    this.proof = new PrimaryProof(this.voters, settings.redisTimeout / 4);
  }

  /** Where the Sentinels don't vouch for it, its replicas can: none that still follows it was promoted. */
  override provePrimary(server: Server, confirmed: Confirmed): void {
    const { socket } = server;
    const askReplicas = (doubt: Error): void =>
      server.awaitReplicas(this.voters.replicas, socket, (failure) =>
        confirmed(
          failure && new Problem('unproven', `${doubt.message}. ${failure.message}${this.cure()}`),
        ),
      );
    if (this.proof.isFresh(server)) {
      this.sentinelsAreSilent = false;
      return confirmed(undefined);
    }
    if (this.sentinelsAreSilent && !this.refusesWait)
      return askReplicas(new Problem('unproven', UNPROVEN));
    this.proof.require(server, (doubt) => {
      this.sentinelsAreSilent = doubt !== undefined;
      if (doubt) askReplicas(doubt);
      else confirmed(undefined);
    });
  }

  override weaknesses(): Weakness[] {
    return this.refusesWait ? [{ kind: 'refused command', text: NO_WAIT }] : [];
  }

  override setIdle(isIdle: boolean): void {
    this.voters.setIdle(isIdle);
  }

  override close(): void {
    super.close();
    this.voters.close();
  }

  private cure(): string {
    return this.voters.listDeadOnes ? FORGET_THE_DEAD : '';
  }

  /** Each Sentinel brings the news in turn, so we may be there already. */
  private moveTo(primary: string): void {
    const { connection } = this.server;
    if (connection.remoteAddress !== primary)
      connection.reset(new Error('Sentinel has named a new primary'));
  }
}
