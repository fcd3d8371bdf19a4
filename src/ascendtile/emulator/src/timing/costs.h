// What things cost on a chip. `hardware/costs.py` has the same fields, with their meanings and sources.
#pragma once

namespace ascendtile {

struct Costs {
  double launchNs, launchNsPerBlock, queueDepth, issueCycles, scalarAccessCycles;
  double dataCacheBytesVector, dataCacheBytesCube;

  double vectorStartCycles, specialPerCycle, twoPassCycles, reduceCycles;
  double gatherPerCycle, blockGatherBytesPerCycle, sortPerCycle;

  double mmadStartCycles, l0StartCycles, unfoldStartCycles, l0aBytesPerCycle, l0bBytesPerCycle;
  double tableStartCycles, tableBytesPerCycle, fixpipeStartCycles, fixpipePerCycle;

  double copyCycles, requestCycles, ubLoadBytesPerCycle;
  double l2Bytes, l2BytesPerNs, l2LatencyNs;
  double hbmBytesPerNs, hbmEfficiency, hbmLatencyNs, writeBackCost, fullRateBytes, shortCopyCost;
  double bypassRequestBytes, sharedLineCycles;
};

}  // namespace ascendtile
