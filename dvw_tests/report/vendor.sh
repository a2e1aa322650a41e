#!/usr/bin/env bash
# Rebuilds dvw_assets/report/vendor from the versions below. Needs npm, Python's fonttools[woff] and Debian's
# fonts-wqy-microhei.
set -euo pipefail
vendor=$(cd "$(dirname "$0")/../.." && pwd)/dvw_assets/report/vendor
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cd "$work"
npm install --silent --no-audit --no-fund --save-exact --prefix . \
    preact@11.3.0 htm@3.1.1 @observablehq/plot@0.6.19 katex@0.19.9 @fontsource-variable/inter@6.0.3 esbuild@0.28.2
rm -rf "$vendor"
mkdir -p "$vendor/katex/fonts"

# Only what the page calls, as one script.
cat > entry.js <<'END'
export { h, render, Fragment } from "preact";
export { useEffect, useLayoutEffect, useMemo, useRef, useState } from "preact/hooks";
export { default as htm } from "htm";
import { plot, areaY, barY, dot, gridY, line, pointer, ruleX, ruleY, text, tip } from "@observablehq/plot";
export const Plot = { plot, areaY, barY, dot, gridY, line, pointer, ruleX, ruleY, text, tip };
END
npx esbuild entry.js --bundle --minify --format=iife --global-name=libraries --legal-comments=none \
    --log-level=warning --metafile=bundled.json --outfile="$vendor/libraries.js"
cp node_modules/@fontsource-variable/inter/files/inter-latin-wght-normal.woff2 "$vendor/inter.woff2"

# KaTeX, with the fonts that ordinary mathematics needs. The browser stands in for the others.
cp node_modules/katex/dist/katex.min.js "$vendor/katex/katex.js"
cp node_modules/katex/dist/fonts/KaTeX_{AMS-Regular,Caligraphic-Regular,Main-{Regular,Bold,Italic},Math-Italic,Size?-Regular}.woff2 \
    "$vendor/katex/fonts"
python - "$vendor/katex" <<'END'
import re, sys
from pathlib import Path

folder = Path(sys.argv[1])
css = Path("node_modules/katex/dist/katex.min.css").read_text()
css = re.sub(r',url\([^)]*\.(woff|ttf)\) format\("\w+"\)', "", css)
css = re.sub(r"@font-face\{[^}]*url\(([^)]*)\)[^}]*\}", lambda face: face[0] * (folder / face[1]).exists(), css)
(folder / "katex.css").write_text(css)
END

# For figures: Inter in two weights. Without its layout tables, a PDF embeds it in a tenth of the time.
python -m fontTools.ttLib.woff2 decompress -q "$vendor/inter.woff2" -o variable.ttf
for weight in 400 600; do
    python -m fontTools.varLib.instancer -q --update-name-table variable.ttf wght=$weight -o fixed.ttf
    python -m fontTools.subset fixed.ttf --unicodes='*' --no-hinting --drop-tables+=GSUB,GPOS,GDEF,STAT \
        --name-IDs='*' --output-file="$vendor/inter-$weight.ttf"
done

# And the characters of the national standards for everyday Chinese, Japanese and Korean.
python - <<'END'
from pathlib import Path

last_rows = {"gb2312": 0xF7, "big5": 0xC6, "euc_jp": 0xCF, "euc_kr": 0xC8}
pairs = [(name, bytes([row, cell])) for name, last in last_rows.items() for row in range(0xA1, last + 1) for cell in range(0x40, 0xFF)]
Path("characters.txt").write_text("".join({c for name, pair in pairs for c in pair.decode(name, "ignore") if c >= "\u3000"}))
END
python -m fontTools.subset /usr/share/fonts/truetype/wqy/wqy-microhei.ttc --font-number=0 --text-file=characters.txt \
    --no-hinting --layout-features= --drop-tables+=vhea,vmtx,FFTM --output-file="$vendor/cjk.ttf"

bundled=$(node -p 'const inputs = Object.values(require("./bundled.json").outputs)[0].inputs;
    [...new Set(Object.keys(inputs).filter((path) => inputs[path].bytesInOutput)
    .map((path) => path.match(/^node_modules\/((@[^/]+\/)?[^/]+)/)?.[1]))].join(" ")')
{
    for name in $bundled katex @fontsource-variable/inter; do
        printf '==== %s %s\n\n%s\n\n' "$name" "$(node -p "require('./node_modules/$name/package.json').version")" \
            "$(cat node_modules/"$name"/LICENSE*)"
    done
    printf '==== WenQuanYi Micro Hei, reduced to its common characters, under the Apache License 2.0 above\n\n'
    sed -n '/^Copyright/,/^License/{p;/^License/q}' /usr/share/doc/fonts-wqy-microhei/copyright
} > "$vendor/LICENCES.txt"
