/**
 * Runs `fn` as the root of a new trace, and gives what it returns.
 *
 * @param id A trace id, or a whole `traceparent` header. Without one, loopscope takes the request's.
 * @param name What the root is called; by default "trace".
 */
export function trace<T>(id: string | string[] | number | null | undefined, fn: () => T, name?: string): T;

/**
 * Runs `fn` as a child of the running span, and gives what it returns. The span ends when `fn`
 * returns or its promise settles; a throw or a rejection marks it as failed.
 */
export function span<T>(name: string, fn: () => T): T;

/** An OpenTelemetry `SpanProcessor`. */
export interface SpanProcessor {
  onStart(span: object, parentContext: object): void;
  onEnd(span: object): void;
  forceFlush(): Promise<void>;
  shutdown(): Promise<void>;
}

/** For OpenTelemetry's `spanProcessors`. It also follows the registered context manager. */
export function spanProcessor(): SpanProcessor;
