package plan

import (
	"maps"
	"reflect"
	"slices"
	"strings"
)

// A File is one value of a key that may name a file or a folder. Cell.Path says where it would be.
//
// Names that others give a meaning to, such as "hf:…", "sharegpt" and "host:…", are listed like any other.
type File struct {
	Key     string // the key's name among all keys, such as "torchserve.properties"; in a list of structs, "list.key"
	Section string // the key's section, such as "workload"; empty at the top level
	// Name points at the value in the cell. Writing through it changes no other cell.
	Name *string

	// Upload says that a remote host needs a copy of the file.
	Upload bool
	// Required says that the value must name a file. Otherwise it may name something else, such as a model on a hub.
	Required bool
	// Input says that the file's contents are an input of the measurement.
	Input bool

	owner fileOwner
}

// A fileOwner is the key of a cell that a file stands under. For a file in a list of structs, that is the list's key.
type fileOwner struct {
	key   *Key
	root  reflect.Value
	moved *map[string]any
}

// fileTraits is what a key's tags say of the files that it names.
type fileTraits struct {
	upload, input bool
	optional      bool     // a value may name something other than a file
	managed       bool     // a value names a file only if inferbench starts the server
	suffix        string   // an optional value with this ending must be a file all the same
	except        []string // values that never name a file
}

// newFileTraits returns nil for a key that names no file.
func newFileTraits(tag reflect.StructTag, isPath bool) *fileTraits {
	text, tagged := tag.Lookup("file")
	if !tagged && !isPath {
		return nil
	}
	words := strings.Split(text, ",")
	return &fileTraits{
		upload:   slices.Contains(words, "upload"),
		input:    slices.Contains(words, "input"),
		optional: slices.Contains(words, "optional"),
		managed:  slices.Contains(words, "managed"),
		suffix:   tag.Get("suffix"),
		except:   strings.Fields(tag.Get("except")),
	}
}

func (t *fileTraits) requires(name string) bool {
	return !t.optional || t.suffix != "" && strings.HasSuffix(name, t.suffix)
}

// NamesInput reports whether the key may name a file whose contents are an input of the measurement.
func (k *Key) NamesInput() bool {
	return k.file != nil && k.file.input || slices.ContainsFunc(k.itemKeys, (*Key).NamesInput)
}

// Files returns the cell's values that may name a file, in the order of Keys. Each item of a list stands apart.
//
// Copies of a cell share their lists, so Files first gives c lists of its own.
// The Files of an earlier call then no longer point into them.
func (c *Cell) Files() []File {
	return Keys.files(c.fields(), &c.Moved, c.Server.Managed())
}

func (keys keySet) files(root reflect.Value, moved *map[string]any, managed bool) []File {
	var files []File
	for _, k := range keys {
		for _, f := range k.files(k.in(root), managed) {
			f.Section = k.Section
			f.owner = fileOwner{key: k, root: root, moved: moved}
			files = append(files, f)
		}
	}
	return files
}

// files returns the files that one field names, itself or through the keys of its items.
func (k *Key) files(field reflect.Value, managed bool) []File {
	if k.itemKeys != nil {
		return k.filesOfItems(field, managed)
	}
	if k.file == nil || k.file.managed && !managed {
		return nil
	}
	var files []File
	for _, name := range ownTexts(field) {
		if *name == "" || slices.Contains(k.file.except, *name) {
			continue
		}
		files = append(files, File{
			Key:      k.Name,
			Name:     name,
			Upload:   k.file.upload,
			Required: k.file.requires(*name),
			Input:    k.file.input,
		})
	}
	return files
}

func (k *Key) filesOfItems(list reflect.Value, managed bool) []File {
	list.Set(reflect.AppendSlice(reflect.Zero(list.Type()), list)) // a copy, which is nil if the list is empty
	var files []File
	for _, item := range list.Seq2() {
		for _, inner := range k.itemKeys {
			for _, f := range inner.files(inner.in(item), managed) {
				f.Key = k.Name + "." + f.Key
				files = append(files, f)
			}
		}
	}
	return files
}

// ownTexts returns pointers to a string, or to the items of a List, which it first replaces with a copy.
func ownTexts(field reflect.Value) []*string {
	list, isList := field.Addr().Interface().(*List)
	if !isList {
		return []*string{field.Addr().Interface().(*string)}
	}
	*list = slices.Clone(*list)
	texts := make([]*string, len(*list))
	for i := range texts {
		texts[i] = &(*list)[i]
	}
	return texts
}

// movedFlags follows a list's name in Cell.Moved, for the flags that gave it. They hold its items' settings too.
const movedFlags = " flags"

// Param returns the name of the parameter that the file stands in: its key's, or that of the list that holds it.
func (f File) Param() string { return f.owner.key.Name }

// Is reports whether the file is the value of that key, whether the cell's own or that of a class of its mix.
func (f File) Is(key string) bool { return f.Key == key || f.Key == mixKey+"."+key }

// MoveTo gives the file another name, and keeps the cell's identity by noting the plan's value in Cell.Moved.
func (f File) MoveTo(name string) {
	given, _ := f.owner.key.plain(f.owner.root, *f.owner.moved)
	moved := map[string]any{f.owner.key.Name: given}
	if list, ok := f.owner.key.valueAt(f.owner.key.in(f.owner.root)).(structList); ok && f.owner.key.Flag != "" {
		moved[f.owner.key.Name+movedFlags] = list.toFlags("--" + f.owner.key.Flag)
	}
	maps.Copy(moved, *f.owner.moved) // Copies of the cell share the old map, so it must not change.
	*f.owner.moved = moved
	*f.Name = name
}
