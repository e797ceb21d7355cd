// Any 8-bit camera encoding to BGR, with the arithmetic of OpenCV's cvtColor.

enum Family { PACKED, YUV422, YUV420, BAYER };

__device__ int clamp(int value, int low, int high) {
  return value < low ? low : (value > high ? high : value);
}

// BT.601 with studio levels, in 20-bit fixed point.
__device__ void from_yuv(int y, int u, int v, unsigned char* bgr) {
  int luma = (y > 16 ? y - 16 : 0) * 1220542 + (1 << 19);
  u -= 128;
  v -= 128;
  bgr[0] = clamp((luma + 2116026 * u) >> 20, 0, 255);
  bgr[1] = clamp((luma - 409993 * u - 852492 * v) >> 20, 0, 255);
  bgr[2] = clamp((luma + 1673527 * v) >> 20, 0, 255);
}

// `at` points to a site that is not on the border. `in_red_row`: its row has red sites.
__device__ void from_bayer(
    const unsigned char* at, int width, bool in_red_row, bool is_green, unsigned char* bgr) {
  int beside = at[-1] + at[1], upright = at[-width] + at[width];
  int diagonal = at[-width - 1] + at[-width + 1] + at[width - 1] + at[width + 1];
  bgr[1] = is_green ? at[0] : (beside + upright + 2) >> 2;
  bgr[in_red_row ? 2 : 0] = is_green ? (beside + 1) >> 1 : at[0];
  bgr[in_red_row ? 0 : 2] = is_green ? (upright + 1) >> 1 : (diagonal + 2) >> 2;
}

// One thread for each pixel of `out`, which shows the frame from (left, top) on and is black from
// (right, bottom) on. first, second and third are the places, in the encoding's repeating group,
// of blue, green and red, or of Y, U and V.
extern "C" __global__ void to_bgr(
    const unsigned char* raw, int width, int height, int family, int samples,
    int first, int second, int third, int left, int top, int right, int bottom,
    unsigned char* out, int out_width, int out_height) {
  int index = blockIdx.x * blockDim.x + threadIdx.x;
  if (index >= out_width * out_height) return;
  int x = left + index % out_width, y = top + index / out_width;
  unsigned char* bgr = out + 3 * index;
  if (x >= right || y >= bottom) {
    bgr[0] = bgr[1] = bgr[2] = 0;
  } else if (family == PACKED) {
    const unsigned char* pixel = raw + (y * width + x) * samples;
    bgr[0] = pixel[first];
    bgr[1] = pixel[second];
    bgr[2] = pixel[third];
  } else if (family == YUV422) {
    const unsigned char* pair = raw + (y * width + (x & ~1)) * 2;
    from_yuv(pair[first + 2 * (x & 1)], pair[second], pair[third], bgr);
  } else if (family == YUV420) {
    const unsigned char* chroma = raw + (height + y / 2) * width + (x & ~1);
    from_yuv(raw[y * width + x], chroma[second], chroma[third], bgr);
  } else {
    x = clamp(x, 1, width - 2);
    y = clamp(y, 1, height - 2);
    int site = 2 * (y & 1) + (x & 1);
    from_bayer(raw + y * width + x, width, site / 2 == third / 2, site != first && site != third, bgr);
  }
}
