// Writes an OCI image archive of the static binary, for one machine or several.
// The same binaries and SOURCE_DATE_EPOCH give the same bytes.
//
//   node make-image.js ARCHIVE VERSION ARCH=BINARY...
'use strict';

const { execFileSync } = require('node:child_process');
const { createHash } = require('node:crypto');
const fs = require('node:fs');
const path = require('node:path');
const { gzipSync } = require('node:zlib');

const MEDIA_TYPE = 'application/vnd.oci.image';
const NAME = 'loopscope:latest';
// For --otlp. The system's own bundle may also hold this machine's private authorities.
const PUBLIC_AUTHORITIES = '/usr/share/ca-certificates/mozilla';
const AUTHORITIES_LICENCE = '/usr/share/doc/ca-certificates/copyright';

const [archive, version, ...machines] = process.argv.slice(2);
const epoch = Number(process.env.SOURCE_DATE_EPOCH ?? 0);
const created = new Date(epoch * 1000).toISOString();
const scratch = `${archive}.parts`;
const layout = path.join(scratch, 'layout');

/** @typedef {{ mediaType: string, digest: string, size: number }} Descriptor */

/** @param {Buffer} bytes */
const digestOf = (bytes) => `sha256:${createHash('sha256').update(bytes).digest('hex')}`;
/** @param {{ digest: string }} descriptor */
const pathOf = ({ digest }) => `blobs/${digest.replace(':', '/')}`;

/**
 * @param {string} file
 * @param {Buffer | string} content
 */
function write(file, content, mode = 0o644) {
  fs.mkdirSync(path.dirname(file), { recursive: true });
  fs.writeFileSync(file, content, { mode });
}

/** @param {string} folder */
function tarOf(folder) {
  const options = ['--sort=name', '--format=ustar', '--owner=root:0', '--group=root:0', `--mtime=@${epoch}`];
  const names = fs.readdirSync(folder).sort();
  return execFileSync('tar', ['--create', ...options, ...names], { cwd: folder, maxBuffer: Infinity });
}

/**
 * @param {string} kind
 * @param {Buffer} bytes
 * @returns {Descriptor}
 */
function addBlob(kind, bytes) {
  const descriptor = { mediaType: `${MEDIA_TYPE}.${kind}`, digest: digestOf(bytes), size: bytes.length };
  write(path.join(layout, pathOf(descriptor)), bytes);
  return descriptor;
}

/**
 * @param {string} kind
 * @param {object} value
 */
const addJson = (kind, value) => addBlob(`${kind}.v1+json`, Buffer.from(JSON.stringify(value)));

/** @param {string} kind */
const headOf = (kind) => ({ schemaVersion: 2, mediaType: `${MEDIA_TYPE}.${kind}.v1+json` });

function publicAuthorities() {
  const files = fs.readdirSync(PUBLIC_AUTHORITIES).sort();
  return files.map((name) => fs.readFileSync(path.join(PUBLIC_AUTHORITIES, name), 'utf8')).join('');
}

/** @param {string} machine ARCH=BINARY */
function addImage(machine) {
  const [architecture, binary] = machine.split(/=(.*)/);
  const root = path.join(scratch, architecture);
  write(path.join(root, 'bin/loopscope'), fs.readFileSync(binary), 0o755);
  write(path.join(root, 'etc/ssl/certs/ca-certificates.crt'), publicAuthorities());
  write(path.join(root, AUTHORITIES_LICENCE), fs.readFileSync(AUTHORITIES_LICENCE));
  fs.mkdirSync(path.join(root, 'tmp'));
  fs.chmodSync(path.join(root, 'tmp'), 0o1777);

  const files = tarOf(root);
  const platform = { architecture, os: 'linux' };
  const layer = addBlob('layer.v1.tar+gzip', gzipSync(files));
  const config = addJson('config', {
    ...platform,
    created,
    config: {
      Entrypoint: ['/bin/loopscope'],
      Env: ['PATH=/bin'],
      WorkingDir: '/tmp',
      Labels: { 'org.opencontainers.image.title': 'loopscope', 'org.opencontainers.image.version': version },
    },
    rootfs: { type: 'layers', diff_ids: [digestOf(files)] },
    history: [{ created, created_by: 'make image' }],
  });
  const manifest = addJson('manifest', { ...headOf('manifest'), config, layers: [layer] });
  return { manifest: { ...manifest, platform }, config, layer };
}

process.umask(0o022);
fs.rmSync(scratch, { recursive: true, force: true });

const images = machines.map(addImage);
const index = addJson('index', { ...headOf('index'), manifests: images.map(({ manifest }) => manifest) });
const annotations = {
  'org.opencontainers.image.ref.name': NAME,
  'io.containerd.image.name': `docker.io/library/${NAME}`,
};
const documents = {
  'oci-layout': { imageLayoutVersion: '1.0.0' },
  'index.json': { ...headOf('index'), manifests: [{ ...index, annotations }] },
  // Docker's classic image store reads only this, and keeps one machine under a name: the first.
  'manifest.json': [{ Config: pathOf(images[0].config), RepoTags: [NAME], Layers: [pathOf(images[0].layer)] }],
};
for (const [name, value] of Object.entries(documents)) write(path.join(layout, name), JSON.stringify(value));

write(path.join(scratch, 'archive'), tarOf(layout));
fs.renameSync(path.join(scratch, 'archive'), archive);
fs.rmSync(scratch, { recursive: true });
