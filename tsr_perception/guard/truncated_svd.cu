// The guard's views of each crop: what `window` and `truncated_svd` of purify.py make.
// cuSOLVER cannot be captured in a CUDA graph, so this finds the singular vectors by Jacobi's method.

constexpr int MOST = 44;  // The widest window whose matrices fit a block's 48 KB.
constexpr int SWEEPS = 9;

// A round-robin: in `side - 1` rounds of disjoint pairs, each index meets each other once.
__device__ int player(int seat, int round, int side) {
  return seat == 0 ? 0 : 1 + (seat - 1 + round) % (side - 1);
}

// One block for each crop. `side` is even. `views` is crops x (1 + count) x 3 x side x side, with
// the window itself first. `windows` gets only that.
extern "C" __global__ void truncated_svd(
    const float* crops, int size, int side, const int* ranks, int count, float* views,
    float* windows) {
  __shared__ float pixels[3][MOST][MOST], gram[MOST][MOST + 1], vectors[MOST][MOST + 1];
  __shared__ float level[3], cosines[MOST / 2], sines[MOST / 2];
  __shared__ int order[MOST];
  const int area = side * side, rim = (size - side) / 2, pairs = side / 2;
  const int first = threadIdx.x, stride = blockDim.x;
  crops += blockIdx.x * 3 * size * size;
  views += blockIdx.x * (1 + count) * 3 * area;
  windows += blockIdx.x * 3 * area;

  for (int i = first; i < 3 * area; i += stride) {
    int c = i / area, y = i % area / side, x = i % side;
    pixels[c][y][x] = views[i] = windows[i] = crops[(c * size + rim + y) * size + rim + x];
  }
  __syncthreads();
  for (int i = first; i < 3 * side; i += stride) {
    float sum = 0;
    for (int x = 0; x < side; ++x) sum += pixels[i / side][i % side][x];
    gram[i / side][i % side] = sum;
  }
  __syncthreads();
  for (int c = first; c < 3; c += stride) {
    float sum = 0;
    for (int y = 0; y < side; ++y) sum += gram[c][y];
    level[c] = sum / area;
  }
  __syncthreads();
  for (int i = first; i < 3 * area; i += stride) {
    pixels[i / area][i % area / side][i % side] -= level[i / area];
  }
  __syncthreads();
  for (int i = first; i < area; i += stride) {
    int a = i / side, b = i % side;
    float sum = 0;
    for (int c = 0; c < 3; ++c) {
      for (int x = 0; x < side; ++x) sum += pixels[c][a][x] * pixels[c][b][x];
    }
    gram[a][b] = sum;
    vectors[a][b] = a == b;
  }
  __syncthreads();

  for (int round = 0; round < SWEEPS * (side - 1); ++round) {
    for (int i = first; i < pairs; i += stride) {
      int p = player(i, round, side), q = player(side - 1 - i, round, side);
      float off = 2 * gram[p][q], gap = gram[q][q] - gram[p][p];
      float tangent = off / (gap + copysignf(sqrtf(gap * gap + off * off) + 1e-18f, gap));
      cosines[i] = 1 / sqrtf(1 + tangent * tangent);
      sines[i] = tangent * cosines[i];
    }
    __syncthreads();
    // Each thread turns its own 2 x 2 values, from both sides.
    for (int i = first; i < pairs * pairs; i += stride) {
      int down = i / pairs, across = i % pairs;
      int p = player(down, round, side), q = player(side - 1 - down, round, side);
      int r = player(across, round, side), s = player(side - 1 - across, round, side);
      float c = cosines[across], n = sines[across];
      float pr = c * gram[p][r] - n * gram[p][s], ps = n * gram[p][r] + c * gram[p][s];
      float qr = c * gram[q][r] - n * gram[q][s], qs = n * gram[q][r] + c * gram[q][s];
      gram[p][r] = cosines[down] * pr - sines[down] * qr;
      gram[q][r] = sines[down] * pr + cosines[down] * qr;
      gram[p][s] = cosines[down] * ps - sines[down] * qs;
      gram[q][s] = sines[down] * ps + cosines[down] * qs;
      for (int row = 2 * down; row < 2 * down + 2; ++row) {
        float at_r = vectors[row][r], at_s = vectors[row][s];
        vectors[row][r] = c * at_r - n * at_s;
        vectors[row][s] = n * at_r + c * at_s;
      }
    }
    __syncthreads();
  }

  for (int k = first; k < side; k += stride) {
    int larger = 0;
    for (int j = 0; j < side; ++j) {
      larger += gram[j][j] > gram[k][k] || (gram[j][j] == gram[k][k] && j < k);
    }
    order[k] = larger;
  }
  for (int view = 0; view < count; ++view) {
    __syncthreads();
    for (int i = first; i < area; i += stride) {  // The projection onto the leading vectors.
      float sum = 0;
      for (int k = 0; k < side; ++k) {
        if (order[k] < ranks[view]) sum += vectors[i / side][k] * vectors[i % side][k];
      }
      gram[i / side][i % side] = sum;
    }
    __syncthreads();
    for (int i = first; i < 3 * area; i += stride) {
      int c = i / area, y = i % area / side, x = i % side;
      float sum = level[c];
      for (int k = 0; k < side; ++k) sum += gram[y][k] * pixels[c][k][x];
      views[(1 + view) * 3 * area + i] = sum;
    }
  }
}
