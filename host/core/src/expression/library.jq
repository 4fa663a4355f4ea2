# The functions that are written in jq. Their order does not matter. A name that starts with `_` is internal.

def error(message): message | error;

def nulls: select(. == null);
def values: select(. != null);
def booleans: select(type == "boolean");
def numbers: select(type == "number");
def strings: select(type == "string");
def arrays: select(type == "array");
def objects: select(type == "object");
def iterables: select(_is_container);
def scalars: select(_is_container | not);
def finites: select(isfinite);
def normals: select(isnormal);

def in(container): . as $key | container | has($key);
def inside(container): . as $part | container | contains($part);
def IN(candidates): . as $wanted | any(candidates; . == $wanted);
def IN(source; candidates): any(source; IN(candidates));
def INDEX(rows; key): [rows | {(key | tostring): .}] | add // {};
def INDEX(key): INDEX(.[]; key);
def JOIN($table; rows; key): rows | [., $table[key]];
def JOIN($table; rows; key; combine): JOIN($table; rows; key) | combine;
def JOIN($table; key): [JOIN($table; .[]; key)];

def first: nth(0);
def last: nth(-1);
def nth($index): .[$index] | _short_path;
def recurse: _descendants;
def add(parts): [parts] | add;
def sort_by(key): _sort_by(map([key]));
def group_by(key): _group_by(map([key]));
def unique_by(key): group_by(key) | map(.[0]);
def min_by(key): _min_by(map([key]));
def max_by(key): _max_by(map([key]));
def unique: _group_by(.) | map(.[0]);
def min: _min_by(.);
def max: _max_by(.);
def flatten: flatten(infinite);
def index($part): indices($part)[0];
def rindex($part): indices($part)[-1];
def transpose: . as $rows | [range(map(length) | max // 0) as $column | $rows | map(.[$column])];
def combinations: reduce .[] as $choices ([]; . + ($choices[] | [.]));
def combinations($count): . as $choices | [range($count) | $choices] | combinations;
def with_entries(change): to_entries | map(change) | from_entries;

def del(targets): delpaths([path(targets)]);
def leaf_paths: paths(scalars);
def pick(targets): [path_value(targets)] | reduce .[] as [$path, $value] (null; setpath($path; $value));
def fromstream(events):
  foreach events as $event ([null, false];
    (if .[1] then null else .[0] end) as $value
    | ($event[0] | length) as $depth
    | if $event | length > 1 then [($value | setpath($event[0]; $event[1])), $depth == 0] else [$value, $depth == 1] end;
    select(.[1])[0]);

def trimstr($affix): ltrimstr($affix) | rtrimstr($affix);
def @text: tostring;
def @json: tojson;

def test($pattern): test($pattern; null);
def match($pattern; $flags): _matches($pattern; $flags)[];
def match($pattern): match($pattern; null);
def _named: [.captures[] | select(.name) | {(.name): .string}] | add // {};
def capture($pattern; $flags): match($pattern; $flags) | _named;
def capture($pattern): capture($pattern; null);
def scan($pattern; $flags): match($pattern; $flags + "g") | if .captures == [] then .string else .captures | map(.string) end;
def scan($pattern): scan($pattern; null);
def splits($pattern; $flags): split($pattern; $flags)[];
def splits($pattern): splits($pattern; null);
def sub($pattern; replacement; $flags): _pieces($pattern; $flags) | map(if _is_container then first(replacement) end) | add;
def sub($pattern; replacement): sub($pattern; replacement; null);
def gsub($pattern; replacement; $flags): sub($pattern; replacement; $flags + "g");
def gsub($pattern; replacement): sub($pattern; replacement; "g");

def todateiso8601: strftime("%Y-%m-%dT%H:%M:%SZ");
def todate: todateiso8601;
def fromdate: fromdateiso8601;
