# The functions that are written in jq, each after those that it calls. A name that starts with `_` is internal.
#
# Where several arguments have several outputs, the first `$parameter` varies slowest, but the last argument of a
# function in Rust. The forms here give jq's order.

def error(message): message | error;
def select(condition): if condition then . else empty end;
def map(change): [.[] | change];
def map_values(change): .[] |= change;

def nulls: select(. == null);
def values: select(. != null);
def booleans: select(_is("boolean"));
def numbers: select(_is("number"));
def strings: select(_is("string"));
def arrays: select(_is("array"));
def objects: select(_is("object"));
def iterables: select(_is_container);
def scalars: select(_is_container | not);
def finites: select(isfinite);
def normals: select(isnormal);

def first: .[0];
def last: .[-1];
def nth($index): .[$index];
def nth($index; source): first(skip($index; source));
def isempty(source): first((source | false), true);
def any(source; condition): isempty(source | select(condition)) | not;
def any(condition): any(.[]; condition);
def any: any(.);
def all(source; condition): isempty(source | select(condition | not));
def all(condition): all(.[]; condition);
def all: all(.);
def range($stop): range(0; $stop);
def recurse(next; condition): recurse(next | select(condition));

def in(container): . as $key | container | has($key);
def inside(container): . as $part | container | contains($part);
def IN(source; candidates): any(source == candidates; .);
def IN(candidates): IN(candidates; .);
def add(parts): [parts] | add;
def INDEX(rows; key): add(rows | {(key | tostring): .}) // {};
def INDEX(key): INDEX(.[]; key);
def JOIN($table; rows; key): rows | [., $table[key]];
def JOIN($table; rows; key; combine): JOIN($table; rows; key) | combine;
def JOIN($table; key): [JOIN($table; .[]; key)];

def sort_by(key): _sort_by(map([key]));
def group_by(key): _group_by(map([key]));
def unique_by(key): group_by(key) | map(first);
def min_by(key): _min_by(map([key]));
def max_by(key): _max_by(map([key]));
def unique: _group_by(.) | map(first);
def min: _min_by(.);
def max: _max_by(.);
def flatten: flatten(infinite);
def index($part): indices($part)[0];
def rindex($part): indices($part)[-1:][0];
def transpose: . as $rows | [range(map(length) | max // 0) as $column | $rows | map(.[$column])];
def combinations(count): . as $choices | [range(count) | $choices] | combinations;
def with_entries(change): to_entries | map(change) | from_entries;

def del(targets): delpaths([path(targets)]);
def paths(condition): path(.. | select(condition)) | select(. != []);
def paths: path(.[]? | ..);
def leaf_paths: paths(scalars);
def pick(targets): . as $whole | reduce path(targets) as $path (null; setpath($path; $whole | getpath($path)));
def truncate_stream(events): . as $levels | null | events | select((.[0] | length) > $levels) | .[0] |= .[$levels:];
def fromstream(events):
  foreach events as $event ([null, false];
    ($event[0] | length) as $depth
    | (if .[1] then null else .[0] end)
    | if ($event | length) == 2 then setpath($event[0] // []; $event[1]) | [., $depth == 0] else [., $depth == 1] end;
    select(.[1])[0]);

def trimstr($affix): ltrimstr($affix) | rtrimstr($affix);

def test($pattern): test($pattern | _pattern; $pattern | _flags);
def match(pattern; flags): _matches(pattern; flags)[];
def match($pattern): match($pattern | _pattern; $pattern | _flags);
def capture(pattern; flags): _captures(pattern; flags)[];
def capture($pattern): capture($pattern | _pattern; $pattern | _flags);
def scan($pattern; $flags): _scan($pattern; $flags + "g")[];
def scan($pattern): scan($pattern; null);
def split($pattern; $flags): _split($pattern; $flags + "g");
def splits($pattern; $flags): split($pattern; $flags)[];
def splits($pattern): splits($pattern; null);
def sub($pattern; replacement; $flags):
  . as $text | _pieces($pattern; $flags) | map(if _is_container then [replacement] end) | _splice($text)[];
def sub($pattern; replacement): sub($pattern; replacement; null);
def gsub($pattern; replacement; flags): sub($pattern; replacement; flags + "g");
def gsub($pattern; replacement): sub($pattern; replacement; "g");

def todateiso8601: strftime("%Y-%m-%dT%H:%M:%SZ");
def todate: todateiso8601;
def fromdate: fromdateiso8601;
