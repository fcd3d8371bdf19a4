// Tiling data.
#pragma once
