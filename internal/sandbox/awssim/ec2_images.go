package awssim

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"
)

var imageKind = kind{
	resourceType: "image", idPrefix: "ami-",
	notFound: "InvalidAMIID.NotFound", malformed: "InvalidAMIID.Malformed", minPage: 5, maxPage: 1000,
}

const (
	amazon        = "amazon"
	amazonAccount = "602401143452"
	x86           = "x86_64"
	arm           = "arm64"
)

type image struct {
	tagged
	ImageID            string `filter:"image-id"`
	Name               string `filter:"name"`
	Description        string `filter:"description"`
	ImageState         string `filter:"state"`
	ImageOwnerID       string `filter:"owner-id"`
	ImageOwnerAlias    string `filter:"owner-alias"`
	IsPublic           bool   `filter:"is-public"`
	Architecture       string `filter:"architecture"`
	ImageType          string `filter:"image-type"`
	Platform           string `filter:"platform"`
	RootDeviceName     string `filter:"root-device-name"`
	RootDeviceType     string `filter:"root-device-type"`
	VirtualizationType string `filter:"virtualization-type"`
	CreationDate       time.Time
	DeprecationTime    time.Time
	BlockDeviceMapping []imageDisk

	os                         OS
	variant, kubernetesVersion string
}

type imageDisk struct {
	DeviceName string
	Ebs        snapshotVolume
}

type snapshotVolume struct {
	SnapshotID          string
	VolumeSize          int
	VolumeType          string
	DeleteOnTermination bool
}

// imageDisks are each system's devices, the root first.
var imageDisks = map[OS][]Disk{
	AL2:          {{"/dev/xvda", 20}},
	AL2023:       {{"/dev/xvda", 20}},
	Bottlerocket: {{"/dev/xvda", 2}, {"/dev/xvdb", 20}},
	Windows2019:  {{"/dev/sda1", 50}},
	Windows2022:  {{"/dev/sda1", 50}},
	Windows2025:  {{"/dev/sda1", 50}},
}

func (s *Simulator) addImage(seed *Image) error {
	if err := claimID(s, imageKind, s.images, &seed.ID); err != nil {
		return err
	}
	img := &image{
		tagged:             tagged{mergeTags(seed.Tags)},
		ImageID:            seed.ID,
		Name:               cmp.Or(seed.Name, "image-"+seed.ID),
		ImageState:         available,
		ImageOwnerID:       cmp.Or(seed.Owner, AccountID),
		Architecture:       cmp.Or(seed.Architecture, x86),
		ImageType:          "machine",
		RootDeviceType:     "ebs",
		VirtualizationType: "hvm",
		CreationDate:       cmp.Or(seed.Created, s.now),
		DeprecationTime:    seed.Deprecated,
		os:                 cmp.Or(seed.OS, AL2023),
		variant:            cmp.Or(seed.Variant, standard),
		kubernetesVersion:  cmp.Or(seed.KubernetesVersion, s.opts.KubernetesVersion),
	}
	switch {
	case img.Architecture != x86 && img.Architecture != arm:
		return fmt.Errorf("architecture %q is neither %s nor %s", img.Architecture, x86, arm)
	case imageDisks[img.os] == nil:
		return fmt.Errorf("os %q is not AL2, AL2023, Bottlerocket, Windows2019, Windows2022 or Windows2025", img.os)
	case !slices.Contains([]string{standard, nvidia, neuron}, img.variant):
		return fmt.Errorf("variant %q is not %s, %s or %s", img.variant, standard, nvidia, neuron)
	}
	if img.ImageOwnerID == amazon {
		img.ImageOwnerID, img.ImageOwnerAlias, img.IsPublic = amazonAccount, amazon, true
	}
	if strings.HasPrefix(string(img.os), "Windows") {
		img.Platform = "windows"
	}
	for _, disk := range imageDisks[img.os] {
		snapshot := snapshotVolume{idFor("snap-", img.ImageID+disk.Device), disk.SizeGiB, gp3, true}
		img.BlockDeviceMapping = append(img.BlockDeviceMapping, imageDisk{disk.Device, snapshot})
	}
	img.RootDeviceName = img.BlockDeviceMapping[0].DeviceName
	s.images[img.ImageID] = img
	*seed = img.export()
	return nil
}

func (img *image) export() Image {
	return Image{
		ID:                img.ImageID,
		Name:              img.Name,
		Owner:             cmp.Or(img.ImageOwnerAlias, img.ImageOwnerID),
		Architecture:      img.Architecture,
		OS:                img.os,
		Variant:           img.variant,
		KubernetesVersion: img.kubernetesVersion,
		Created:           img.CreationDate,
		Deprecated:        img.DeprecationTime,
		Tags:              mergeTags(img.Tags),
	}
}

// Images lists all images in the order of their names.
func (s *Simulator) Images() []Image {
	s.lock()
	defer s.unlock()
	var images []Image
	for _, img := range s.images {
		images = append(images, img.export())
	}
	slices.SortFunc(images, func(a, b Image) int { return cmp.Or(cmp.Compare(a.Name, b.Name), cmp.Compare(a.ID, b.ID)) })
	return images
}

func (img *image) ownedBy(owner string) bool {
	return owner == img.ImageOwnerID || owner == amazon && img.ImageOwnerAlias == amazon || owner == "self" && img.ImageOwnerID == AccountID
}

type describeImagesInput struct {
	listing
	IDs               []string `wire:"ImageId"`
	Owners            []string `wire:"Owner"`
	IncludeDeprecated bool
}

type describeImagesOutput struct {
	ImagesSet []*image
	NextToken string
}

func (s *Simulator) describeImages(in *describeImagesInput) (*describeImagesOutput, error) {
	// A deprecated image is still shown to its owner and to those who know its id.
	listed := subset(s.images, func(img *image) bool {
		deprecated := !img.DeprecationTime.IsZero() && !img.DeprecationTime.After(s.now)
		return (len(in.Owners) == 0 || slices.ContainsFunc(in.Owners, img.ownedBy)) &&
			(!deprecated || in.IncludeDeprecated || len(in.IDs) > 0 || img.ImageOwnerID == AccountID)
	})
	found, next, err := describe(imageKind, listed, in.IDs, in.listing)
	return &describeImagesOutput{found, next}, err
}

type copyImageInput struct {
	ClientToken       string
	Name              string `required:"true"`
	Description       string
	SourceImageID     string             `required:"true"`
	SourceRegion      string             `enum:"us-east-1"        required:"true"`
	TagSpecifications []tagSpecification `wire:"TagSpecification"`
}

type copyImageOutput struct{ ImageID string }

func (s *Simulator) copyImage(in *copyImageInput) (*copyImageOutput, error) {
	source, err := find(imageKind, s.images, in.SourceImageID)
	if err != nil {
		return nil, err
	}
	given, err := tagsForNew(imageKind, in.TagSpecifications)
	if err != nil {
		return nil, err
	}
	seed := Image{
		Name: in.Name, Tags: given,
		Architecture: source.Architecture, OS: source.os, Variant: source.variant, KubernetesVersion: source.kubernetesVersion,
	}
	if err := s.addImage(&seed); err != nil {
		return nil, err
	}
	s.images[seed.ID].Description = in.Description
	return &copyImageOutput{seed.ID}, nil
}

type deprecateImageInput struct {
	ImageID     string    `required:"true"`
	DeprecateAt time.Time `required:"true"`
}

func (s *Simulator) deprecateImage(in *deprecateImageInput) (*acknowledgement, error) {
	img, err := find(imageKind, s.images, in.ImageID)
	if err != nil {
		return nil, err
	}
	if img.ImageOwnerID != AccountID {
		return nil, badRequest("AuthFailure").errorf("Not authorized for image:%s", in.ImageID)
	}
	// EC2 keeps whole minutes, so "now" is never too late.
	if in.DeprecateAt.Before(s.now.Add(-time.Minute)) {
		return nil, invalidValue.errorf("The deprecation time cannot be in the past.")
	}
	img.DeprecationTime = in.DeprecateAt.Truncate(time.Minute)
	return acknowledged, nil
}
